package replica

import (
	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
)

// Claim sets a bit, in a batch of its own after all earlier changes, and returns that batch's sequence.
// If the bit was clear on the server, a First event comes before the batch's Settled.
func (b *Bitmap) Claim(now int64, id uint32) (sequence uint64, err error) {
	r := b.replica
	if b.forgotten {
		return 0, ErrForgotten
	} else if r.Full() {
		return 0, ErrBacklogFull
	}
	r.Seal(now)
	entry, s := wire.Entry{Kind: wire.Claim, Key: b.key, Bits: bitmap.Of(id)}, sealer{replica: r}
	s.add(entry)
	s.cut(len(s.entries))
	b.local.Set(id)
	r.showOwn(b.key, func(v *wire.Value) { overlay(v, entry) })
	return r.sequence, nil
}
