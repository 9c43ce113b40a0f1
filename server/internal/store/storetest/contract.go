package storetest

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

// Run checks the contract, each part on an empty store from open.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for name, check := range map[string]func(*testing.T, store.Store){
		"AgreesWithTheModel":         agreesWithTheModel,
		"ReadsCheckTypes":            readsCheckTypes,
		"BitmapsAreReadByChunk":      bitmapsAreReadByChunk,
		"CountersDoNotOverflow":      countersDoNotOverflow,
		"PositiveCountersAreSpared":  positiveCountersAreSpared,
		"MarksOrderAndDeduplicate":   marksOrderAndDeduplicate,
		"RepeatsKeepTheirRefusals":   repeatsKeepTheirRefusals,
		"RacingRetriesApplyOnce":     racingRetriesApplyOnce,
		"GridsCountUnionsAndSums":    gridsCountUnionsAndSums,
		"RepeatsKeepTheirMemos":      repeatsKeepTheirMemos,
		"KeysExpire":                 keysExpire,
		"ScansPageInOrder":           scansPageInOrder,
		"RecordsAreSwappedAndHidden": recordsAreSwappedAndHidden,
		"SwapsGuardTheirBatch":       swapsGuardTheirBatch,
	} {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

func increment(key string, amount int64) store.Change {
	return store.Change{Op: store.Increment, Key: key, Amount: amount}
}

func stat(t *testing.T, s store.Store, key string) store.Info {
	t.Helper()
	return Must(s.Stat(t.Context(), key))(t)[0]
}

func agreesWithTheModel(t *testing.T, s store.Store) {
	random, model := rand.New(rand.NewPCG(2, 3)), Model{}
	for step := range 1500 {
		change := RandomChange(random, 40)
		changed, refused := model.Apply(change)
		result := Apply(t, s, change).Results[0]
		if result.Changed != changed || (result.Err != nil) != refused {
			t.Fatalf("step %d: got %+v, want changed %v and refused %v", step, result, changed, refused)
		}
	}
	want(t, "difference", model.Difference(t, s), "")
}

func readsCheckTypes(t *testing.T, s store.Store) {
	ctx := t.Context()
	Apply(t, s, Raise("a", "1", "2"), Raise("b", "2", "3"), increment("n", 4), store.Change{Op: store.SetBits, Key: "bits", Bits: bitmap.Of(7, math.MaxUint32)})
	want(t, "union", Must(store.CountUnion(ctx, s, "a", "missing", "b"))(t), 3)
	want(t, "one sketch", Must(store.CountUnion(ctx, s, "a"))(t), 2)
	want(t, "missing sketch", Must(store.CountUnion(ctx, s, "missing"))(t), 0)
	want(t, "highest bit", Must(s.Bits(ctx, math.MaxUint32, "bits"))(t)[0], true)
	want(t, "both ends", bitmap.XorCount(Bitmap(t, s, "bits"), bitmap.Of(7, math.MaxUint32)), 0)
	want(t, "missing bitmap", Bitmap(t, s, "missing").Count(), 0)
	want(t, "exists", Must(s.Exists(ctx, "n"))(t), true)
	want(t, "a read creates nothing", Must(s.Exists(ctx, "missing"))(t), false)
	_, unionErr := store.CountUnion(ctx, s, "a", "bits")
	_, countErr := store.CountUnion(ctx, s, "n")
	_, sketchErr := s.Sketch(ctx, "n")
	_, bitErr := s.Bits(ctx, 0, "a")
	_, bitmapErr := s.Bitmaps(ctx, "missing", "n")
	for _, err := range []error{unionErr, countErr, sketchErr, bitErr, bitmapErr} {
		want(t, "code", fault.Of(err).Code, wire.CodeWrongType)
	}
}

func countersDoNotOverflow(t *testing.T, s store.Store) {
	results := Apply(t, s, increment("n", math.MaxInt64), increment("n", 1), increment("n", 0), increment("n", -2)).Results
	want(t, "code", results[1].Err.Code, wire.CodeOutOfRange)
	want(t, "value", results[3].Count, math.MaxInt64-2)
}

func positiveCountersAreSpared(t *testing.T, s store.Store) {
	Apply(t, s, increment("above", 7), increment("zero", 5), increment("below", 2), Raise("sketch", "a"))
	for key, left := range map[string]int64{"above": 2, "zero": 0, "below": 0, "sketch": 0, "missing": 0} {
		results := Apply(t, s, increment(key, -5), store.Change{Op: store.DeleteUnlessPositive, Key: key}).Results
		want(t, key+" was deleted", results[1], store.Result{Changed: left == 0})
		want(t, key+" exists", Must(s.Exists(t.Context(), key))(t), left > 0)
		want(t, key, stat(t, s, key).Count, left)
	}
	want(t, "a missing key", Apply(t, s, store.Change{Op: store.DeleteUnlessPositive, Key: "missing"}).Results[0], store.Result{})
}

func marksOrderAndDeduplicate(t *testing.T, s store.Store) {
	set := store.Change{Op: store.SetBits, Key: "bits", Bits: bitmap.Of(1)}
	unset := store.Change{Op: store.ClearBits, Key: "bits", Bits: bitmap.Of(1)}
	one := increment("n", 1)
	for i, step := range []struct {
		scope             string
		sequence, settled uint64
		change            store.Change
		status            store.Status
	}{
		{"a", 2, 0, one, store.Applied}, // a beacon overtakes
		{"a", 3, 0, set, store.OutOfOrder},
		{"a", 2, 0, one, store.Repeated},
		{"a", 1, 0, one, store.Applied},
		{"a", 3, 0, set, store.Applied},
		{"a", 4, 0, unset, store.Applied},
		{"a", 3, 0, set, store.Repeated},
		{"a", 5 + wire.Window, 0, one, store.OutOfOrder},
		{"a", 4 + wire.Window, 0, one, store.Applied},
		{"a", 4 + wire.Window, 60, one, store.Repeated},
		{"a", 1000, 999, unset, store.Applied}, // the writer gave up on the gap
		{"a", 500, 0, one, store.Repeated},
		{"b", 1, 0, one, store.Applied},
	} {
		mark := &store.Mark{Scope: step.scope, Writer: wire.Writer{1}, Sequence: step.sequence, Settled: step.settled}
		receipt := Must(s.Apply(t.Context(), store.Batch{Mark: mark, Changes: []store.Change{step.change}}))(t)[0]
		want(t, "status of step "+strconv.Itoa(i), receipt.Status, step.status)
	}
	want(t, "counter", stat(t, s, "n").Count, 4)
	want(t, "bits", stat(t, s, "bits").Count, 0)
}

func repeatsKeepTheirRefusals(t *testing.T, s store.Store) {
	Apply(t, s, Raise("sketch"))
	wrong, right := increment("sketch", 1), increment("n", 1)
	wrong.Item, right.Item = 0, 3
	overBudget := &fault.Error{Code: wire.CodeOverBudget}
	batch := store.Batch{
		Mark: &store.Mark{Sequence: 1}, Changes: []store.Change{wrong, right},
		Refusals: []store.Refusal{{Item: 1, Err: overBudget}, {Item: 2, Err: overBudget}},
	}
	for range 2 {
		var got []string
		for _, refusal := range Must(s.Apply(t.Context(), batch))(t)[0].Refusals {
			got = append(got, strconv.Itoa(refusal.Item)+string(refusal.Err.Code))
		}
		if !slices.Equal(got, []string{"0wrong_type", "1over_budget", "2over_budget"}) {
			t.Fatalf("got refusals %v", got)
		}
		Apply(t, s, store.Change{Op: store.Delete, Key: "sketch"})
		batch.Refusals = nil
	}
	want(t, "counter", stat(t, s, "n").Count, 1)
}

func racingRetriesApplyOnce(t *testing.T, s store.Store) {
	const batches = 100
	var racers sync.WaitGroup
	for range 6 {
		racers.Go(func() {
			for sequence := uint64(1); sequence <= batches; sequence++ {
				batch := store.Batch{Mark: &store.Mark{Sequence: sequence}, Changes: []store.Change{increment("x", 1), increment("y", 2)}}
				if _, err := s.Apply(t.Context(), batch); err != nil {
					t.Error(err)
				}
			}
		})
	}
	racers.Wait()
	want(t, "x", stat(t, s, "x").Count, batches)
	want(t, "y", stat(t, s, "y").Count, 2*batches)
}

func keysExpire(t *testing.T, s store.Store) {
	Apply(t, s, Raise("soon", "a", "b"), Raise("past", "a"), Raise("kept", "a"))
	soon := time.Now().UnixMilli() + 50
	Apply(t, s, store.Change{Op: store.Expire, Key: "soon", Deadline: soon}, store.Change{Op: store.Expire, Key: "past", Deadline: 1},
		store.Change{Op: store.Expire, Key: "kept", Deadline: FarFuture}, store.Change{Op: store.Expire, Key: "kept"})
	time.Sleep(time.Until(time.UnixMilli(soon + 2)))
	want(t, "keys", len(Must(s.Scan(t.Context(), "", "", 10))(t)), 1)
	want(t, "an add after expiry", Apply(t, s, Raise("soon", "a")).Results[0], store.Result{Changed: true, Created: true, Count: 1})
	want(t, "deadline", stat(t, s, "soon").Deadline+stat(t, s, "kept").Deadline, 0)
}

func scansPageInOrder(t *testing.T, s store.Store) {
	inside := []string{"p\xff", "p\xff\x00", "p\xffa", "p\xffb", "p\xff\xff\xff"}
	for _, key := range append([]string{"p", "q", "p\xfe"}, inside...) {
		Apply(t, s, Raise(key))
	}
	var listed []string
	for after := ""; ; after = listed[len(listed)-1] {
		page := Must(s.Scan(t.Context(), "p\xff", after, 2))(t)
		if len(page) == 0 {
			break
		}
		for _, info := range page {
			listed = append(listed, info.Key)
		}
	}
	if !slices.Equal(listed, inside) {
		t.Fatalf("listed %q, want %q", listed, inside)
	}
	want(t, "past the prefix", len(Must(s.Scan(t.Context(), "p", "z", 2))(t)), 0)
}

func recordsAreSwappedAndHidden(t *testing.T, s store.Store) {
	ctx := t.Context()
	swap := func(name, old, value string) bool {
		return Must(s.Swap(ctx, store.Swap{Name: name, Old: []byte(old), Value: []byte(value)}))(t)
	}
	want(t, "create", swap("site/a", "", "1") && swap("site/b", "", "2") && swap("token/a", "", "3"), true)
	want(t, "create twice", swap("site/a", "", "9"), false)
	want(t, "replace", swap("site/a", "1", "4"), true)
	want(t, "value", string(Must(s.Lookup(ctx, "site/a"))(t)[0]), "4")
	want(t, "listed", len(Must(s.ScanRecords(ctx, "site/", "", 10))(t)), 2)
	want(t, "next page", Must(s.ScanRecords(ctx, "site/", "site/a", 10))(t)[0].Name, "site/b")
	want(t, "keys", len(Must(s.Scan(ctx, "", "", 10))(t)), 0)
	want(t, "delete", swap("site/a", "4", ""), true)
	want(t, "deleted", Must(s.Lookup(ctx, "site/a"))(t)[0] == nil, true)
	_, err := s.Swap(ctx, store.Swap{Name: "big", Value: make([]byte, store.MaxRecord+1)})
	want(t, "code", fault.Of(err).Code, wire.CodeTooLarge)
}

func swapsGuardTheirBatch(t *testing.T, s store.Store) {
	batch := store.Batch{Changes: []store.Change{increment("n", 5)}, Swaps: []store.Swap{{Name: "progress", Value: []byte("1")}}}
	receipts := Must(s.Apply(t.Context(), batch, batch))(t)
	want(t, "the first", receipts[0].Status, store.Applied)
	want(t, "the second", receipts[1].Status, store.Conflict)
	want(t, "the counter", Must(s.Stat(t.Context(), "n"))(t)[0].Count, 5)
	want(t, "the record", string(Must(s.Lookup(t.Context(), "progress"))(t)[0]), "1")
}

func gridsCountUnionsAndSums(t *testing.T, s store.Store) {
	random, names := rand.New(rand.NewPCG(8, 9)), make([]string, 60)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	var keys []string
	sums := make([]int64, len(names))
	for range 300 {
		day, row, elements := strconv.Itoa(random.IntN(3))+":", random.IntN(len(names)), make([]string, random.IntN(1<<random.IntN(14)))
		for i := range elements {
			elements[i] = strconv.Itoa(random.IntN(50_000))
		}
		Apply(t, s, Raise("uv"+day+names[row], elements...), increment("pv"+day+names[row], int64(len(elements))))
		keys, sums[row] = append(keys, "uv"+day+names[row]), sums[row]+int64(len(elements))
	}
	sketches := store.Grid{Type: store.HLL, Prefixes: []string{"uv0:", "uv1:", "uv2:", "none:"}, Names: names}
	counters := store.Grid{Type: store.Counter, Prefixes: []string{"pv0:", "pv1:", "pv2:"}, Names: names}
	want(t, "the sums", slices.Equal(Must(s.CountEach(t.Context(), counters))(t), sums), true)
	for row, count := range Must(s.CountEach(t.Context(), sketches))(t) {
		want(t, "a row", uint64(count), Must(store.CountUnion(t.Context(), s, "uv0:"+names[row], "uv1:"+names[row], "uv2:"+names[row]))(t))
	}
	want(t, "the whole", uint64(Must(s.CountAll(t.Context(), sketches))(t)), Must(store.CountUnion(t.Context(), s, keys...))(t))
	counters.Type = store.HLL
	_, err := s.CountAll(t.Context(), counters)
	want(t, "counters as HLLs", fault.Of(err).Code, wire.CodeWrongType)
}

func repeatsKeepTheirMemos(t *testing.T, s store.Store) {
	checkIn := []store.Change{{Op: store.SetBits, Key: "day", Bits: bitmap.Of(7), Memo: new(3)}}
	phone := store.Batch{Changes: checkIn, Mark: &store.Mark{Writer: wire.Writer{1}, Sequence: 1}}
	laptop := store.Batch{Changes: checkIn, Mark: &store.Mark{Writer: wire.Writer{2}, Sequence: 1}}
	for i, receipt := range Must(s.Apply(t.Context(), phone, laptop, phone, laptop))(t) {
		want(t, "it was the first", slices.Equal(receipt.Memos, []int{3}), i%2 == 0)
		want(t, "refusals", len(receipt.Refusals), 0)
	}
}
