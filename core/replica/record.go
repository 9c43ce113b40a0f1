package replica

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/headcount/headcount/core/wire"
)

// A record is a batch as a host stores it. Numbers are little-endian.
//
//	version (1) | writer (16) | sequence (8) | Unix ms at sealing (8) | entries | FNV-1a of all before (4)
const (
	recordVersion  = 1
	sequenceOffset = 17
	createdOffset  = 25
	entriesOffset  = 33
	checksumSize   = 4
)

// The reasons why Adopt leaves a record out, besides ErrBacklogFull. After the first two the host
// deletes the record; after the others it leaves the record for another replica.
var (
	ErrTooOld        = errors.New("the stored batch is more than seven days old")
	ErrCorruptRecord = errors.New("the stored batch is damaged")
	ErrNewerRecord   = errors.New("the stored batch was written by a later version")
)

// checksum is 32-bit FNV-1a, written out because the hash packages would add to the module's size.
func checksum(data []byte) uint32 {
	sum := uint32(2166136261)
	for _, b := range data {
		sum = (sum ^ uint32(b)) * 16777619
	}
	return sum
}

func encodeRecord(writer wire.Writer, created int64, b *batch) []byte {
	record := make([]byte, 0, entriesOffset+len(b.entries)+checksumSize)
	record = append(append(record, recordVersion), writer[:]...)
	record = binary.LittleEndian.AppendUint64(record, b.sequence)
	record = binary.LittleEndian.AppendUint64(record, uint64(created))
	record = append(record, b.entries...)
	return binary.LittleEndian.AppendUint32(record, checksum(record))
}

func (r *Replica) decodeRecord(record []byte) (writer wire.Writer, b *batch, err error) {
	if len(record) > 0 && record[0] > recordVersion {
		return writer, nil, ErrNewerRecord
	}
	end := len(record) - checksumSize
	if end <= entriesOffset || end > messageBytes/2 || record[0] != recordVersion ||
		binary.LittleEndian.Uint32(record[end:]) != checksum(record[:end]) {
		return writer, nil, ErrCorruptRecord
	}
	b = &batch{sequence: binary.LittleEndian.Uint64(record[sequenceOffset:]), entries: slices.Clone(record[entriesOffset:end])}
	created := int64(binary.LittleEndian.Uint64(record[createdOffset:]))
	entries, err := wire.ParseEntries(b.entries)
	if err != nil || b.sequence == 0 || b.sequence >= never {
		return writer, nil, ErrCorruptRecord
	}
	if created < r.wall-wire.MaxAgeMillis {
		return writer, nil, ErrTooOld
	}
	b.createdAt = r.clock - (r.wall - min(created, r.wall))
	b.hasBits = slices.ContainsFunc(entries, func(entry wire.Entry) bool { return changesBits(entry.Kind) })
	copy(writer[:], record[1:])
	return writer, b, nil
}

// Adopt takes over the records of writers that have closed, and folds them into the local values.
// One call must bring all of a writer's records, in any order: sending a batch gives up on those
// before it that are not here. It returns, for each record, nil or why it was left out.
func (r *Replica) Adopt(now int64, records ...[]byte) []error {
	r.advance(now)
	errs := make([]error, len(records))
	// Checked once, since taking only some of a writer's batches would lose the others.
	full := r.Full()
	for i, record := range records {
		writer, b, err := r.decodeRecord(record)
		if err == nil && full {
			err = ErrBacklogFull
		}
		errs[i] = err
		if err == nil && writer != r.own.writer {
			r.adopt(writer, b)
		}
	}
	r.orderQueues()
	r.foldBacklog()
	for _, q := range r.requests {
		if q.follower != nil {
			q.follower.outdate()
		}
	}
	return errs
}

func (r *Replica) adopt(writer wire.Writer, b *batch) {
	q := r.queueOf(writer)
	if q == nil {
		q = &queue{writer: writer}
		r.queues = slices.Insert(r.queues, len(r.queues)-1, q)
	}
	if _, held := q.find(b.sequence); !held {
		r.enqueue(q, b)
	}
}

// orderQueues sorts by insertion, which spares the WebAssembly module a sorting routine.
func (r *Replica) orderQueues() {
	adopted := r.queues[:len(r.queues)-1]
	for i := range adopted {
		for ; i > 0 && adopted[i].batches[0].createdAt < adopted[i-1].batches[0].createdAt; i-- {
			adopted[i], adopted[i-1] = adopted[i-1], adopted[i]
		}
	}
}

// foldBacklog replays on the local values all that the server has yet to apply, in the same order.
func (r *Replica) foldBacklog() {
	for _, q := range r.queues {
		for _, b := range q.batches {
			entries, _ := wire.ParseEntries(b.entries) // built or validated here
			for _, entry := range entries {
				r.fold(entry)
			}
		}
	}
	for _, b := range r.bitmaps {
		b.local.Merge(&b.set)
		b.local.Remove(&b.cleared)
	}
}

// fold skips a key for which there is no room. Its batch is sent all the same.
func (r *Replica) fold(entry wire.Entry) {
	switch entry.Kind {
	case wire.Raise:
		if h, err := r.HLL(entry.Key); err == nil {
			h.local.Merge(entry.Registers)
		}
	case wire.SetBits, wire.Claim:
		if b, err := r.Bitmap(entry.Key); err == nil {
			b.local.Merge(entry.Bits)
		}
	case wire.ClearBits:
		if b := r.bitmaps[entry.Key]; b != nil {
			b.local.Remove(entry.Bits)
		}
	}
}
