package rewrite

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

var errStopped = errors.New("stopped")

// stopping is a server that saves its intent and gets no further.
type stopping struct{ store.Store }

func (s stopping) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	if batches[0].Mark == nil {
		return s.Store.Apply(ctx, batches...)
	}
	return nil, errStopped
}

func count(key string, amount int64) store.Change {
	return store.Change{Op: store.Increment, Key: key, Amount: amount}
}

func TestARewriteLandsOnceThoughItsServerStops(t *testing.T) {
	t.Parallel()
	url, ctx := stores.EmptyCluster(t).URL(), t.Context()
	one, other := stores.Connect(t, url), stores.Connect(t, url)
	move := store.Batch{Changes: []store.Change{
		count("from", -5), {Op: store.DeleteUnlessPositive, Key: "from"}, count("to", 5), storetest.Raise("seen", "a", "b"),
		{Op: store.Raise, Key: "empty", Registers: new(hll.Sketch)}, {Op: store.SetBits, Key: "bits", Bits: bitmap.Of(1, 9, 70_000)},
	}}
	for i := range 5000 { // several pieces
		move.Changes = append(move.Changes, count("many:"+strconv.Itoa(i), 1))
	}
	storetest.Apply(t, one, count("from", 5))
	overtaken := storetest.Must(Begin(ctx, other, "move"))(t)
	if _, err := storetest.Must(Begin(ctx, stopping{one}, "move"))(t).Apply(ctx, move); !errors.Is(err, errStopped) {
		t.Fatal(err)
	}
	storetest.Apply(t, one, count("from", 2))

	finished := make(chan error)
	go func() { finished <- FinishAll(ctx, one) }()
	receipts, err := overtaken.Apply(ctx, move)
	if err = errors.Join(err, <-finished); err != nil || receipts[0].Status != store.Conflict {
		t.Fatal(receipts, err)
	}
	for key, want := range map[string]int64{"from": 2, "to": 5, "seen": 2, "bits": 3, "many:0": 1, "many:4999": 1} {
		if got := storetest.Must(one.Stat(ctx, key))(t)[0].Count; got != want {
			t.Errorf("%s is %d, want %d", key, got, want)
		}
	}
	if left := storetest.Must(one.ScanRecords(ctx, "turn-piece/", "", 10))(t); len(left) > 0 {
		t.Errorf("%d pieces are left", len(left))
	}

	receipts, err = overtaken.Apply(ctx, store.Batch{Changes: []store.Change{count("to", 1)}}, store.Batch{Changes: []store.Change{count("seen", 1)}})
	if err != nil || receipts[0].Status != store.Applied || len(receipts[0].Refusals) != 0 || len(receipts[1].Refusals) != 1 {
		t.Errorf("after planning again: %+v, %v", receipts, err)
	}
}

// deletedOutright answers as the slots do that a server of the first release has reached.
type deletedOutright struct{ store.Store }

func (s deletedOutright) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	if batches[0].Mark.Sequence > 1 {
		return s.Store.Apply(ctx, batches...)
	}
	return s.Store.Apply(ctx, store.Batch{Changes: firstReleasesMove})
}

// stoppingLater is a server that stops after the first batch of an intent.
type stoppingLater struct{ store.Store }

func (s stoppingLater) Apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	_, err := s.Store.Apply(ctx, batches...)
	return nil, errors.Join(err, errStopped)
}

var firstReleasesMove = []store.Change{count("from", -5), {Op: store.Delete, Key: "from"}, count("to", 5)}

func TestAnIntentOfTheFirstReleaseKeepsLaterIncrements(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]func(store.Store) store.Store{
		"saved":                func(keys store.Store) store.Store { return keys },
		"half applied":         func(keys store.Store) store.Store { return deletedOutright{keys} },
		"applied, not cleared": func(keys store.Store) store.Store { return stoppingLater{keys} },
	} {
		t.Run(name, func(t *testing.T) {
			keys, ctx := stores.Connect(t, stores.EmptyCluster(t).URL()), t.Context()
			storetest.Apply(t, keys, count("from", 5+2))
			storetest.Must(keys.Swap(ctx, intentLogOf(keys).save(store.Row[head]{ID: "move"}, newIntent(firstReleasesMove))...))(t)
			if err := FinishAll(ctx, first(keys)); err != nil && !errors.Is(err, errStopped) {
				t.Fatal(err)
			}
			storetest.Must(Begin(ctx, keys, "move"))(t)
			if got := storetest.Must(keys.Stat(ctx, "from", "to"))(t); got[0].Count != 2 || got[1].Count != 5 {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAnIntentKeepsTheKindOfEachDeletion(t *testing.T) {
	t.Parallel()
	saved := []store.Change{{Op: store.DeleteUnlessPositive, Key: "a"}, count("b", -1), {Op: store.Delete, Key: "c"}}
	if loaded := storetest.Must(parseChanges(newIntent(saved).pieces[0]))(t); !slices.Equal(loaded, saved) {
		t.Errorf("got %+v", loaded)
	}
}

func FuzzParse(f *testing.F) {
	plan := newIntent([]store.Change{count("n", 1), storetest.Raise("seen", "a"), {Op: store.SetBits, Key: "bits", Bits: bitmap.Of(1)}})
	f.Add(headFormat.Encode(plan.head), plan.pieces[0])
	f.Fuzz(func(t *testing.T, value, piece []byte) {
		if h, err := headFormat.Decode(value); err == nil && !bytes.Equal(headFormat.Encode(h), value) {
			t.Errorf("%x is read as %+v", value, h)
		}
		if changes, err := parseChanges(piece); err == nil {
			if again, err := parseChanges(bytes.Join(newIntent(changes).pieces, nil)); err != nil || len(again) != len(changes) {
				t.Errorf("%d changes became %d: %v", len(changes), len(again), err)
			}
		}
	})
}
