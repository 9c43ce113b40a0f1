package local

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local/disk"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

func backUp(t testing.TB, s *Store) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := s.Backup(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// Each batch also counts itself, which tells the one moment that a backup must match.
func TestABackupAmidWritesIsOfOneMoment(t *testing.T) {
	t.Parallel()
	s, random := open(t, Options{tune: tiny}), rand.New(rand.NewPCG(1, 2))
	batches := make([]store.Batch, 1500)
	for i := range batches {
		batches[i] = randomBatch(random, uint64(i+1))
		batches[i].Changes = append(batches[i].Changes, store.Change{Op: store.Increment, Key: "batches", Amount: 1})
	}
	var acked atomic.Int64
	go func() {
		for _, batch := range batches {
			if _, err := s.Apply(t.Context(), batch); err == nil {
				acked.Add(1)
			}
		}
	}()
	for round := range int64(5) {
		eventually(t, "more is written", func() bool { return acked.Load() > 250*round })
		before, dir := acked.Load(), filepath.Join(t.TempDir(), "store")
		storetest.Must(Restore(dir, bytes.NewReader(backUp(t, s)), false, 0))(t)
		restored, model := open(t, Options{Dir: dir}), storetest.Model{}
		held := storetest.Must(restored.Stat(t.Context(), "batches"))(t)[0].Count
		for _, batch := range batches[:held] {
			for _, change := range batch.Changes {
				model.Apply(change)
			}
		}
		if difference := model.Difference(t, restored); held < before || difference != "" || keyCount(restored) != int64(len(model)) {
			t.Fatalf("%d batches of %d acked: %s", held, before, difference)
		}
	}
}

func TestABackupAndCloseEndWhileTheManifestCannotBeWritten(t *testing.T) {
	t.Parallel()
	for _, cause := range []error{disk.NoSpaceErrors[0], errorfs.ErrInjected} {
		var broken, ended atomic.Bool
		s := storetest.Must(Open(Options{Dir: "store", FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if broken.Load() && op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, "MANIFEST") {
				return cause
			}
			return nil
		}))}))(t)
		storetest.Must(s.Apply(t.Context(), store.Batch{Changes: []store.Change{{Op: store.Increment, Key: "n", Amount: 7}}}))(t)
		broken.Store(true)
		storetest.Must(s.disk.Pebble.AsyncFlush())(t)
		eventually(t, "writes are refused", func() bool { return s.Ready(t.Context()) != nil })
		var file bytes.Buffer
		go func() {
			_, _ = s.Backup(&file), s.Close() // the restore checks the backup, and Close must fail
			ended.Store(true)
		}()
		eventually(t, "the backup and Close end", ended.Load)
		dir := filepath.Join(t.TempDir(), "store")
		storetest.Must(Restore(dir, &file, false, 0))(t)
		if count := storetest.Must(open(t, Options{Dir: dir}).Stat(t.Context(), "n"))(t)[0].Count; count != 7 {
			t.Errorf("after %v the backup holds %d, not 7", cause, count)
		}
	}
}

func smallBackup(t testing.TB) []byte {
	s := open(t, Options{})
	for i := range 20 {
		storetest.Must(s.Apply(t.Context(), store.Batch{Changes: []store.Change{storetest.Raise(strconv.Itoa(i), "a", "b")}}))(t)
	}
	return backUp(t, s)
}

func TestRestoreLosesNothingThatWasThere(t *testing.T) {
	t.Parallel()
	file, options := smallBackup(t), Options{Dir: filepath.Join(t.TempDir(), "store")}
	s := open(t, options)
	storetest.Apply(t, s, storetest.Raise("old", "a"))
	if _, err := Restore(options.Dir, bytes.NewReader(file), true, 0); err == nil || s.Close() != nil {
		t.Fatal("a store in use was replaced")
	}
	if _, err := Restore(options.Dir, bytes.NewReader(file), false, 0); !errors.Is(err, ErrOccupied) {
		t.Fatalf("unasked: %v", err)
	}
	if _, err := Restore(options.Dir, bytes.NewReader(file[:len(file)-1]), true, 0); err == nil {
		t.Fatal("a cut backup was restored")
	}
	aside := storetest.Must(Restore(options.Dir, bytes.NewReader(file), true, 0))(t)
	if restored, old := keyCount(open(t, options)), keyCount(open(t, Options{Dir: aside})); restored != 20 || old != 1 {
		t.Errorf("%d keys restored and %d set aside", restored, old)
	}
}

func TestAnUnfinishedRestoreIsNotTakenForAnEmptyStore(t *testing.T) {
	t.Parallel()
	file, options := smallBackup(t), Options{Dir: filepath.Join(t.TempDir(), "store")}
	storetest.Must(Restore(options.Dir+".restoring", bytes.NewReader(file), false, 0))(t)
	if _, err := Open(options); err == nil || !strings.Contains(err.Error(), "has not finished") {
		t.Fatal(err)
	}
	storetest.Must(Restore(options.Dir, bytes.NewReader(file), false, 0))(t)
	if restored := keyCount(open(t, options)); restored != 20 {
		t.Errorf("%d keys restored", restored)
	}
}
