package replica

import (
	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
)

// CheckIn sets, or with done false clears, the one bit of a wire.OwnKey or a wire.UserKey, and of
// that key's local bitmap if there is one. The change is a batch of its own, whose age names the
// day. Its Settled event has the sequence returned, and follows any First or Refused for it.
func (r *Replica) CheckIn(now int64, key string, done bool) (sequence uint64, err error) {
	switch {
	case !validKey(key):
		return 0, ErrInvalidKey
	case r.Full():
		return 0, ErrBacklogFull
	}
	r.Seal(now)
	entry := wire.Entry{Kind: wire.ClearBits, Key: key, Bits: new(bitmap.Bitmap)}
	entry.Bits.Set(0)
	if done {
		entry.Kind = wire.SetBits
	}
	if r.bitmaps[key] != nil {
		r.fold(entry)
	}
	r.sequence++
	r.keep(&batch{sequence: r.sequence, createdAt: r.clock, entries: wire.AppendEntry(nil, entry), hasBits: true})
	return r.sequence, nil
}
