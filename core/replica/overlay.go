package replica

import (
	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

// These change a value as the server would: a change creates a missing value, and leaves one of another type.

func asSketch(v *wire.Value) bool {
	if v.IsMissing() {
		v.Registers = new(hll.Sketch)
	}
	return v.Registers != nil
}

func asBitmap(v *wire.Value) bool {
	if v.IsMissing() {
		v.Bits = new(bitmap.Bitmap)
	}
	return v.Bits != nil
}

func overlay(v *wire.Value, entry wire.Entry) {
	switch entry.Kind {
	case wire.Raise:
		if asSketch(v) {
			v.Registers.Merge(entry.Registers)
		}
	case wire.SetBits, wire.Claim:
		if asBitmap(v) {
			v.Bits.Merge(entry.Bits)
		}
	case wire.ClearBits:
		if asBitmap(v) {
			v.Bits.Remove(entry.Bits)
		}
	case wire.Increment:
		if v.IsCounter || v.IsMissing() {
			v.IsCounter, v.Amount = true, v.Amount+entry.Amount
		}
	}
}

// eachUnsealed visits the changes to a key that are in no batch yet.
func (r *Replica) eachUnsealed(key string, visit func(wire.Entry)) {
	for _, value := range r.changed {
		switch value := value.(type) {
		case *HLL:
			if value.key == key {
				visit(wire.Entry{Kind: wire.Raise, Registers: &value.added})
			}
		case *Bitmap:
			if value.key == key {
				visit(wire.Entry{Kind: wire.SetBits, Bits: &value.set})
				visit(wire.Entry{Kind: wire.ClearBits, Bits: &value.cleared})
			}
		case *counter:
			if value.key == key {
				visit(wire.Entry{Kind: wire.Increment, Amount: value.amount})
			}
		}
	}
}
