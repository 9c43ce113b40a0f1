package replica

import (
	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

// handle is what the local values have in common.
type handle struct {
	replica *Replica
	key     string
	// changed says that the value is in replica.changed.
	changed   bool
	forgotten bool
}

// admit checks that a write is allowed, and lists the value for the next seal.
func (h *handle) admit(value delta) error {
	r := h.replica
	switch {
	case h.forgotten:
		return ErrForgotten
	case r.Full():
		return ErrBacklogFull
	case h.changed:
		return nil
	case len(r.changed) >= r.config.MaxKeys:
		return ErrTooManyKeys
	}
	h.changed = true
	r.changed = append(r.changed, value)
	return nil
}

func validKey(key string) bool { return key != "" && len(key) <= wire.MaxKey }

func (r *Replica) roomFor(key string) error {
	if !validKey(key) {
		return ErrInvalidKey
	}
	if len(r.sketches)+len(r.bitmaps) >= r.config.MaxKeys {
		return ErrTooManyKeys
	}
	return nil
}

// Forget frees a key's local values and ends its handles. Its changes are still sent.
func (r *Replica) Forget(key string) {
	if h := r.sketches[key]; h != nil {
		h.forgotten, h.local = true, hll.Sketch{}
		delete(r.sketches, key)
	}
	if b := r.bitmaps[key]; b != nil {
		b.forgotten, b.local = true, bitmap.Bitmap{}
		delete(r.bitmaps, key)
	}
}

// HLL is the handle of a key that counts distinct elements.
type HLL struct {
	handle
	// added never depends on local, so that an element counts again after the server lost the key.
	local, added hll.Sketch
}

// HLL returns the key's handle, which is the same one until Forget.
func (r *Replica) HLL(key string) (*HLL, error) {
	h := r.sketches[key]
	if h == nil {
		if err := r.roomFor(key); err != nil {
			return nil, err
		}
		h = &HLL{handle: handle{replica: r, key: key}}
		r.sketches[key] = h
	}
	return h, nil
}

// Add adds an element.
func (h *HLL) Add(element []byte) error {
	if err := h.admit(h); err != nil {
		return err
	}
	// local covers added, so only an element that raises added can raise it.
	if h.added.Add(element) {
		h.local.Add(element)
		h.replica.showOwn(h.key, func(v *wire.Value) { _ = asSketch(v) && v.Registers.Add(element) })
	}
	return nil
}

// AddString is Add for a string.
func (h *HLL) AddString(element string) error { return h.Add([]byte(element)) }

// Local returns the sketch of what this replica added or adopted. The caller must not change it.
func (h *HLL) Local() *hll.Sketch { return &h.local }

// Bitmap is the handle of a key that holds a set of ids.
type Bitmap struct {
	handle
	// set and cleared are disjoint, so their entries commute.
	local, set, cleared bitmap.Bitmap
}

// Bitmap returns the key's handle, which is the same one until Forget.
func (r *Replica) Bitmap(key string) (*Bitmap, error) {
	b := r.bitmaps[key]
	if b == nil {
		if err := r.roomFor(key); err != nil {
			return nil, err
		}
		b = &Bitmap{handle: handle{replica: r, key: key}}
		r.bitmaps[key] = b
	}
	return b, nil
}

// Set sets a bit.
func (b *Bitmap) Set(id uint32) error {
	if err := b.admit(b); err != nil {
		return err
	}
	b.local.Set(id)
	b.set.Set(id)
	b.cleared.Clear(id)
	b.replica.showOwn(b.key, func(v *wire.Value) { _ = asBitmap(v) && v.Bits.Set(id) })
	return nil
}

// Clear clears a bit, whoever set it.
func (b *Bitmap) Clear(id uint32) error {
	if err := b.admit(b); err != nil {
		return err
	}
	b.local.Clear(id)
	b.set.Clear(id)
	b.cleared.Set(id)
	b.replica.showOwn(b.key, func(v *wire.Value) { _ = asBitmap(v) && v.Bits.Clear(id) })
	return nil
}

// Local returns the bits that this replica set or adopted. The caller must not change them.
func (b *Bitmap) Local() *bitmap.Bitmap { return &b.local }

// counter is the sum of a key's unsealed increments. It has no local value.
type counter struct {
	handle
	amount int64
}

// Increment adds amount, which may be negative, to a counter.
func (r *Replica) Increment(key string, amount int64) error {
	if !validKey(key) {
		return ErrInvalidKey
	}
	c := r.counters[key]
	if c == nil {
		c = &counter{handle: handle{replica: r, key: key}}
	}
	sum := c.amount + amount
	if amount > 0 && sum < c.amount || amount < 0 && sum > c.amount {
		return ErrOverflow
	}
	if err := c.admit(c); err != nil {
		return err
	}
	c.amount, r.counters[key] = sum, c
	r.showOwn(key, func(v *wire.Value) { overlay(v, wire.Entry{Kind: wire.Increment, Amount: amount}) })
	return nil
}
