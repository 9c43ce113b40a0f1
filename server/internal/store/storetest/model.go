// Package storetest holds the contract that every store.Store must pass, and the plain model that
// stores are compared with.
package storetest

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/store"
)

// FarFuture is a deadline that no test reaches.
const FarFuture = 1 << 43

// Model is what a store should hold.
type Model map[string]*modelValue

type modelValue struct {
	valueType store.Type
	registers hll.Sketch
	bits      *bitmap.Bitmap
	number    int64
	deadline  int64
}

var typeOf = map[store.Op]store.Type{store.Raise: store.HLL, store.SetBits: store.Bitmap, store.ClearBits: store.Bitmap, store.Increment: store.Counter}

// Apply makes a change, and reports whether it changed anything and whether it was refused.
func (m Model) Apply(change store.Change) (changed, refused bool) {
	v, existed := m[change.Key]
	switch {
	case change.Op == store.DeleteUnlessPositive && existed && v.number > 0:
		return false, false
	case change.Op == store.Delete || change.Op == store.DeleteUnlessPositive:
		delete(m, change.Key)
		return existed, false
	case change.Op == store.Expire:
		if existed {
			v.deadline = change.Deadline
		}
		return existed, false
	case !existed:
		v = &modelValue{valueType: typeOf[change.Op], bits: new(bitmap.Bitmap), deadline: change.Deadline}
		m[change.Key] = v
	case v.valueType != typeOf[change.Op]:
		return false, true
	}
	switch change.Op {
	case store.Raise:
		return v.registers.Merge(change.Registers), false
	case store.SetBits:
		return v.bits.Merge(change.Bits) > 0, false
	case store.ClearBits:
		return v.bits.Remove(change.Bits) > 0, false
	}
	v.number += change.Amount
	return change.Amount != 0, false
}

// Difference describes the first way in which a store differs from the model, or is empty.
func (m Model) Difference(t *testing.T, s store.Store) string {
	t.Helper()
	infos := Must(s.Scan(t.Context(), "", "", len(m)+1))(t)
	if len(infos) != len(m) {
		return "the store lists " + strconv.Itoa(len(infos)) + " keys, and the model has " + strconv.Itoa(len(m))
	}
	for i, key := range slices.Sorted(maps.Keys(m)) {
		v, info := m[key], infos[i]
		same := info.Key == key && info.Type == v.valueType && info.Deadline == v.deadline &&
			info.Count == int64(v.registers.Count()+v.bits.Count())+v.number
		if same && v.valueType == store.HLL {
			same = bytes.Equal(Must(s.Sketch(t.Context(), key))(t).AppendDelta(nil), v.registers.AppendDelta(nil))
		} else if same && v.valueType == store.Bitmap {
			same = bitmap.XorCount(Bitmap(t, s, key), v.bits) == 0
		}
		if !same {
			return "key " + key + " differs"
		}
	}
	return ""
}

// RandomChange returns a change to one of a number of keys, with values from tiny to large.
func RandomChange(random *rand.Rand, keys int) store.Change {
	key := random.IntN(keys)
	change := store.Change{Key: "key:" + strconv.Itoa(key)}
	if random.IntN(4) == 0 {
		change.Deadline = FarFuture + random.Int64N(1000)
	}
	size, family := random.IntN(1<<random.IntN(13)), key%3
	if random.IntN(10) == 0 {
		family = random.IntN(5)
	}
	switch family {
	case 0:
		change.Op, change.Registers = store.Raise, new(hll.Sketch)
		for range size {
			change.Registers.AddString(strconv.Itoa(random.IntN(100_000)))
		}
	case 1:
		change.Op, change.Bits = store.SetBits+store.Op(random.IntN(3)/2), new(bitmap.Bitmap)
		for range size {
			change.Bits.Set(uint32(random.IntN(4))<<19 + uint32(random.IntN(1<<random.IntN(18))))
		}
	case 2:
		change.Op, change.Amount = store.Increment, random.Int64N(20)-5
	case 3:
		change.Op = store.Delete
	default:
		change.Op = store.Expire
	}
	return change
}

// Must fails the test on an error: value := Must(call())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Raise returns the change that adds elements to a key.
func Raise(key string, elements ...string) store.Change {
	change := store.Change{Op: store.Raise, Key: key, Registers: new(hll.Sketch)}
	for _, element := range elements {
		change.Registers.AddString(element)
	}
	return change
}

// Apply applies changes as one batch with no mark.
func Apply(t *testing.T, s store.Store, changes ...store.Change) store.Receipt {
	t.Helper()
	return Must(s.Apply(t.Context(), store.Batch{Changes: changes}))(t)[0]
}
