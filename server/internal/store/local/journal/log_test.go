package journal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/server/internal/store/local/disk"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

func effectsOf(group uint64) []byte { return fmt.Appendf(nil, "effects of group %d", group) }

func withHeaderSpace(effects []byte) [][]byte {
	return [][]byte{append(make([]byte, groupHeaderSize), effects...)}
}

func writeGroups(t *testing.T, log *Log, first, last uint64) {
	t.Helper()
	for group := first; group <= last; group++ {
		if err := log.write(Position{Group: group}, withHeaderSpace(effectsOf(group))); err != nil {
			t.Fatal(err)
		}
	}
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
}

// threeFiles is a journal of the groups 1 to 9, three to a file.
func threeFiles(t *testing.T) *Log {
	t.Helper()
	log := storetest.Must(OpenLog(vfs.NewMem(), "journal"))(t)
	for first := uint64(1); first < 9; first += 3 {
		writeGroups(t, log, first, first+2)
	}
	return log
}

// corrupt rewrites the file that holds one of threeFiles' groups, which lies in data[from:to].
func corrupt(t *testing.T, log *Log, group uint64, edit func(data []byte, from, to int) []byte) {
	t.Helper()
	file, size := log.files[(group-1)/3], groupHeaderSize+len(effectsOf(group))
	from := int(group-file.first) * size
	data := edit(storetest.Must(log.read(file))(t)[:3*size], from, from+size)
	created := storetest.Must(log.fs.Create(log.path(file), vfs.WriteCategoryUnspecified))(t)
	if _, err := created.Write(data); err != nil || created.Close() != nil {
		t.Fatal(err)
	}
}

// restart replays the groups after a checkpoint, and returns the number of the last.
func restart(t *testing.T, old *Log, checkpoint uint64) (log *Log, last uint64, err error) {
	t.Helper()
	log, last = storetest.Must(OpenLog(old.fs, old.folder))(t), checkpoint
	err = log.Replay(checkpoint, func(end Position, effects []byte) error {
		last++
		if end.Group != last || !bytes.Equal(effects, effectsOf(last)) {
			t.Fatalf("in place of group %d came %d: %q", last, end.Group, effects)
		}
		return nil
	})
	return log, last, err
}

func TestATornTailIsDroppedAndWrittenAgain(t *testing.T) {
	t.Parallel()
	for _, torn := range []uint64{7, 9} { // the first of its file, and not
		for kept := range groupHeaderSize + len(effectsOf(torn)) {
			log := threeFiles(t)
			corrupt(t, log, torn, func(data []byte, from, _ int) []byte {
				return append(data[:from+kept], zeros[:kept%2*100]...)
			})
			log, last, err := restart(t, log, 0)
			if err != nil || last != torn-1 {
				t.Fatalf("with %d bytes of group %d, the replay ended at %d: %v", kept, torn, last, err)
			}
			writeGroups(t, log, torn, 10)
			if _, last, err = restart(t, log, 0); err != nil || last != 10 {
				t.Fatalf("with %d bytes of group %d, the second replay ended at %d: %v", kept, torn, last, err)
			}
		}
	}
}

func TestAFlippedByteBeforeAGoodGroupIsDamage(t *testing.T) {
	t.Parallel()
	for _, group := range []uint64{1, 6, 8} {
		for at := range groupHeaderSize + len(effectsOf(group)) {
			log := threeFiles(t)
			corrupt(t, log, group, func(data []byte, from, _ int) []byte {
				data[from+at] ^= 0x10
				return data
			})
			if _, last, err := restart(t, log, 0); !errors.Is(err, disk.ErrDamaged) || last != group-1 {
				t.Fatalf("with byte %d of group %d flipped, the replay ended at %d: %v", at, group, last, err)
			}
			if _, last, err := restart(t, log, group); err != nil || last != 9 {
				t.Fatalf("damage behind the checkpoint ended the replay at %d: %v", last, err)
			}
		}
	}
}

func TestAMissingFileIsDamageUnlessACheckpointCoversIt(t *testing.T) {
	t.Parallel()
	for index := range 2 {
		log := threeFiles(t)
		if err := log.fs.Remove(log.path(log.files[index])); err != nil {
			t.Fatal(err)
		}
		covered := log.files[index+1].first - 1
		if _, _, err := restart(t, log, covered-1); !errors.Is(err, disk.ErrDamaged) {
			t.Fatalf("without file %d: %v", index, err)
		}
		if _, last, err := restart(t, log, covered); err != nil || last != 9 {
			t.Fatalf("without file %d, the replay ended at %d: %v", index, last, err)
		}
	}
}

func FuzzNextGroup(f *testing.F) {
	log := &Log{salt: 0x0123456789abcdef}
	encode := func(end Position, effects []byte) []byte {
		pieces := withHeaderSpace(effects)
		log.fillHeader(end, pieces)
		return pieces[0]
	}
	whole := encode(Position{Group: 1}, effectsOf(1))
	f.Add(whole, []byte("effects"))
	f.Add(whole[:groupHeaderSize+1], whole[:8])
	f.Fuzz(func(t *testing.T, junk, effects []byte) {
		for data := junk; ; {
			end, found, ok := nextGroup(&data, log.salt)
			if !ok {
				break
			}
			if !bytes.HasSuffix(junk[:len(junk)-len(data)], encode(end, found)) {
				t.Fatalf("group %d is not in the file", end.Group)
			}
		}
		// A torn header hides nothing that follows it.
		want := Position{Group: 2, Epoch: 3, Keys: 4}
		data := slices.Concat(junk[:min(len(junk), groupHeaderSize-5)], encode(want, effects))
		if end, found, ok := nextGroup(&data, log.salt); !ok || end != want || !bytes.Equal(found, effects) {
			t.Fatalf("got %+v, %q, %v", end, found, ok)
		}
	})
}
