package local

import (
	"slices"
	"sync"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/store/local/disk"
)

// sketch returns the value as an HLL that may share its memory. Any string that is one in Redis's format will do, and the
// error for another is hll.ErrNotRedis or hll.ErrCorrupt.
func (v *value) sketch() (hll.Sketch, error) {
	if v.kind == kindSketch || !v.exists() {
		return hll.Borrow(v.data), nil
	}
	switch v.kind {
	case kindCopied:
		return hll.Borrow(v.data[cacheSize:]), nil
	case kindText:
		return parseSketch(v.data)
	}
	return hll.Sketch{}, hll.ErrNotRedis
}

func parseSketch(text []byte) (hll.Sketch, error) {
	parsed, err := hll.ParseRedis(text)
	if err != nil {
		return hll.Sketch{}, err
	}
	return *parsed, nil
}

// storeSketch stores the changed result of c.sketch, and journals the raises that delta appends.
func (tx *Tx) storeSketch(c *cell, sketch *hll.Sketch, effect effect, delta func([]byte) []byte) {
	next := value{kind: kindSketch, deadline: c.deadline, data: sketch.State()}
	if c.exists() && c.kind != kindSketch {
		tx.replace(c, next)
		return
	}
	tx.update(c, next)
	tx.record(effect, c, delta)
}

// raise merges registers into a cell's sketch.
func (tx *Tx) raise(c *cell, sketch, registers *hll.Sketch) (changed bool) {
	changed = sketch.Merge(registers)
	if changed || !c.exists() {
		tx.storeSketch(c, sketch, effectRaise, registers.AppendDelta)
	}
	return changed
}

// registerSize is that of an index and a rank in effectRegisters.
const registerSize = 3

func appendRegister(dst []byte, r hll.Register) []byte {
	return append(dst, byte(r.Index), byte(r.Index>>8), r.Rank)
}

func parseRegisters(data []byte) (*hll.Sketch, error) {
	if len(data)%registerSize != 0 {
		return nil, disk.ErrDamaged
	}
	sketch := new(hll.Sketch)
	for r := range slices.Chunk(data, registerSize) {
		sketch.Raise(hll.Register{Index: uint16(r[0]) | uint16(r[1])<<8, Rank: r[2]})
	}
	return sketch, nil
}

var unions = sync.Pool{New: func() any { return new(hll.Union) }}

// borrowUnion returns an empty union, which the caller puts back in unions.
func borrowUnion() *hll.Union {
	union := unions.Get().(*hll.Union)
	union.Reset()
	return union
}
