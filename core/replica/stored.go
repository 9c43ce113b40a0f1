package replica

import (
	"encoding/binary"

	"github.com/headcount/headcount/core/wire"
)

// A value's record is how a host stores a followed value, or a local one.
//
//	version (1) | the value, as a change | FNV-1a of all before (4, little-endian)
const valueRecordVersion = 1

func encodeValue(v wire.Value) []byte {
	record := wire.AppendValue([]byte{valueRecordVersion}, v)
	return binary.LittleEndian.AppendUint32(record, checksum(record))
}

func decodeValue(record []byte) (v wire.Value, err error) {
	if len(record) > 0 && record[0] > valueRecordVersion {
		return v, ErrNewerRecord
	}
	end := len(record) - checksumSize
	if end < 2 || record[0] != valueRecordVersion || binary.LittleEndian.Uint32(record[end:]) != checksum(record[:end]) || v.Apply(record[1:end]) != nil {
		return v, ErrCorruptRecord
	}
	return v, nil
}

// Record returns what the host should store after an Updated event, or nil while there is no value. It has
// the replica's acked changes, and not the others, which are in the records of their batches.
func (f *Follower) Record() []byte {
	if !f.hasValue {
		return nil
	}
	return encodeValue(f.withAcked())
}

func (f *Follower) withAcked() wire.Value {
	v := f.server
	if len(f.acked) > 0 {
		v = v.Clone()
	}
	if v.IsCounter {
		v.Amount = f.base
	}
	for _, entry := range f.acked {
		overlay(&v, entry)
	}
	return v
}

// Delay puts off asking the server, so that a host whose storage is slow can Restore first. Zero ends the delay.
func (f *Follower) Delay(now, millis int64) {
	f.replica.advance(now)
	f.request.dueAt = f.replica.clock + millis
}

// Restore gives a follower a stored value, unless it has a value. Before the next Step, that also spares
// the server sending a value that has not changed.
func (f *Follower) Restore(record []byte) error {
	v, err := decodeValue(record)
	if err == nil && !f.hasValue {
		f.server, f.base, f.hasValue = v, v.Amount, true
		f.outdate()
	}
	return err
}

// Record returns the local sketch, for RestoreLocal.
func (h *HLL) Record() []byte { return encodeValue(wire.Value{Registers: &h.local}) }

// Record returns the local bits, for RestoreLocal.
func (b *Bitmap) Record() []byte { return encodeValue(wire.Value{Bits: &b.local}) }

// RestoreLocal merges a stored local value into a key's. It sends nothing, and belongs before Adopt and
// before any write, whose clearing of bits it would undo.
func (r *Replica) RestoreLocal(key string, record []byte) error {
	v, err := decodeValue(record)
	switch {
	case err != nil:
		return err
	case v.Registers != nil:
		var h *HLL
		if h, err = r.HLL(key); err == nil {
			h.local.Merge(v.Registers)
		}
	case v.Bits != nil:
		var b *Bitmap
		if b, err = r.Bitmap(key); err == nil {
			b.local.Merge(v.Bits)
		}
	default:
		return ErrCorruptRecord
	}
	return err
}
