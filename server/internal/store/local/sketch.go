package local

import (
	"sync"

	"github.com/headcount/headcount/core/hll"
)

// sketch lends the value as an HLL. Any string that is one in Redis's format will do, and the
// error for another is hll.ErrNotRedis or hll.ErrCorrupt.
func (v *value) sketch() (hll.Sketch, error) {
	if v.kind == kindSketch || !v.exists() {
		return hll.Borrow(v.data), nil
	}
	if v.kind != kindText {
		return hll.Sketch{}, hll.ErrNotRedis
	}
	parsed, err := hll.ParseRedis(v.data)
	if err != nil {
		return hll.Sketch{}, err
	}
	return *parsed, nil
}

// keepSketch stores the changed result of c.sketch, and journals the raises that delta appends.
func (tx *Tx) keepSketch(c *cell, sketch *hll.Sketch, effect effect, delta func([]byte) []byte) {
	next := value{kind: kindSketch, deadline: c.deadline, data: sketch.State()}
	if c.exists() && c.kind != kindSketch {
		tx.replace(c, next)
		return
	}
	tx.update(c, next)
	tx.record(effect, c, delta)
}

// raise merges registers into a key.
func (tx *Tx) raise(c *cell, registers *hll.Sketch) (changed bool, err error) {
	sketch, err := c.sketch()
	if err != nil {
		return false, err
	}
	if changed = sketch.Merge(registers); changed || !c.exists() {
		tx.keepSketch(c, &sketch, effectRaise, registers.AppendDelta)
	}
	return changed, nil
}

var unions = sync.Pool{New: func() any { return new(hll.Union) }}

// borrowUnion returns an empty union, which the caller puts back in unions.
func borrowUnion() *hll.Union {
	union := unions.Get().(*hll.Union)
	union.Reset()
	return union
}
