package replica

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"testing"

	"github.com/headcount/headcount/core/wire"
)

// closedTab returns the records of a writer that sealed after each change, ago ms in the past.
func closedTab(t *testing.T, name byte, ago int64, changes ...func(*host) error) (records [][]byte) {
	h := newHost(t, Config{Writer: wire.Writer{name}, Persist: true})
	for _, change := range changes {
		h.must(change(h))
		h.Seal(h.now - ago)
		records = append(records, h.take(Sealed)[0].Record)
	}
	return records
}

func add(h *host) error      { return h.hll("h").AddString("satori") }
func setBit(h *host) error   { return h.bitmap("b").Set(1) }
func clearBit(h *host) error { return h.bitmap("b").Clear(1) }

func TestAdoptedBitsGoWriterByWriter(t *testing.T) {
	t.Parallel()
	older, newer := closedTab(t, 'a', 2000, add, add, setBit), closedTab(t, 'b', 1000, add, clearBit)
	h := newHost(t, Config{})
	h.must(setBit(h))
	for _, err := range h.Adopt(h.now, newer[1], older[2], newer[0], older[1], older[1]) {
		h.must(err)
	}
	equal(t, "adopted count", h.hll("h").Local().Count(), 1)
	equal(t, "own later bit", h.bitmap("b").Local().Get(1), true)

	ticket := h.Seal(h.now)
	h.connect("a2/1 a3/1 b1/0")
	equal(t, "age", h.frames[1].(wire.Batch).AgeMillis, 2000)
	h.hear(wire.Ack{Writer: wire.Writer{'a'}, Sequence: 3})
	h.expect("b2/0")
	h.hear(wire.Ack{Writer: wire.Writer{'b'}, Sequence: 1}, wire.Ack{Writer: wire.Writer{'b'}, Sequence: 2})
	h.expect("m1/0")
	h.hear(wire.Ack{Writer: me, Sequence: 1})
	equal(t, "acked with an adopted batch left", h.Acked(ticket), false)
	h.hear(wire.Ack{Writer: wire.Writer{'a'}, Sequence: 2})
	equal(t, "acked", h.Acked(ticket), true)
	equal(t, "queues", len(h.queues), 1)
}

func TestAdoptSaysWhyItLeavesARecordOut(t *testing.T) {
	t.Parallel()
	h := newHost(t, Config{MaxBatches: 1})
	adopt := func(record []byte) error { return h.Adopt(h.now, record)[0] }
	good := closedTab(t, 'a', wire.MaxAgeMillis, add, add)
	for i := 1; i < len(good[0]); i++ {
		flipped := slices.Clone(good[0])
		flipped[i] ^= 1
		equal(t, "flipped bit", adopt(flipped), ErrCorruptRecord)
		equal(t, "cut short", adopt(good[0][:i-1]), ErrCorruptRecord)
	}
	equal(t, "later version", adopt([]byte{recordVersion + 1}), ErrNewerRecord)
	equal(t, "too old", adopt(closedTab(t, 'b', wire.MaxAgeMillis+1, add)[0]), ErrTooOld)
	for _, err := range h.Adopt(h.now, good...) {
		equal(t, "a writer's records, past the bound", err, nil)
	}
	equal(t, "another writer's", adopt(closedTab(t, 'c', 0, add)[0]), ErrBacklogFull)
}

func TestARecordFromTheFutureIsNew(t *testing.T) {
	t.Parallel()
	h := newHost(t, Config{})
	h.must(h.Adopt(h.now, closedTab(t, 'a', -1e9, add)...)[0])
	h.connect("a1/0")
	equal(t, "age", h.frames[1].(wire.Batch).AgeMillis, 0)
}

// Browsers hold records across releases, so these bytes must stay readable.
func TestVersion1Record(t *testing.T) {
	t.Parallel()
	record := closedTab(t, 'a', 0, func(h *host) error { return h.Increment("n", 1) })[0]
	equal(t, "record", hex.EncodeToString(record),
		"01"+"61000000000000000000000000000000"+"0100000000000000"+"0068e5cf8b010000"+"04016e0102"+"b02a3f05")
}

func FuzzAdopt(f *testing.F) {
	f.Add([]byte("\x01aaaaaaaaaaaaaaaa\x01\x00\x00\x00\x00\x00\x00\x00\x00\x68\xe5\xcf\x8b\x01\x00\x00\x04\x01n\x01\x02"))
	f.Fuzz(func(t *testing.T, content []byte) {
		h := onlineHost(t, Config{})
		if h.Adopt(h.now, binary.LittleEndian.AppendUint32(slices.Clone(content), checksum(content)))[0] != nil {
			h.expect("")
		} else if h.run(); h.queueOf(me) != h.queues[0] && len(h.entries()) == 0 {
			t.Fatal("an adopted batch was not sent")
		}
	})
}
