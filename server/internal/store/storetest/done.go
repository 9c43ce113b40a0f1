package storetest

import (
	"testing"

	"github.com/headcount/headcount/server/internal/store"
)

// CheckDone checks which writers a store forgets, and when. passAnHour makes a little over an hour pass for it.
func CheckDone(t *testing.T, s store.Store, passAnHour func()) {
	apply := func(mark store.Mark) store.Status {
		batch := store.Batch{Mark: &mark}
		if !mark.Done {
			batch.Changes = []store.Change{increment("n", 1)}
		}
		return Must(s.Apply(t.Context(), batch))(t)[0].Status
	}
	first, second, done := store.Mark{Sequence: 1}, store.Mark{Sequence: 2, Settled: 1}, store.Mark{Sequence: 1, Done: true}
	histories := map[string][]store.Mark{
		"done":        {first, done},
		"silent":      {first},
		"went on":     {first, done, second},
		"late Done":   {first, second, done},
		"over a gap":  {first, {Sequence: 3, Settled: 1}, {Sequence: 2, Done: true}},
		"Done, alone": {done, first},
	}
	for scope, history := range histories {
		for _, mark := range history {
			mark.Scope = scope
			want(t, scope, apply(mark), store.Applied)
		}
		want(t, scope+": a delayed copy", apply(store.Mark{Scope: scope, Sequence: 1}), store.Repeated)
	}
	passAnHour()
	for scope := range histories {
		want(t, scope+": forgotten", apply(store.Mark{Scope: scope, Sequence: 1}) == store.Applied, scope == "done")
	}
}
