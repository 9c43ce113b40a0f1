package redis

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/dedupe"
)

// job is one batch on its way through a round.
type job struct {
	*store.Batch
	from    *submission
	receipt *store.Receipt
	// id names its notes. It is the same for every copy of a marked batch.
	id      string
	notes   []string
	results []store.Result
	failed  bool
}

func (j *job) fail(err error) { j.failed, j.from.err = true, err }

func (j *job) goesAhead() bool { return !j.failed && j.receipt.Status == store.Applied }

// note returns the key of the job's note in a slot, and its life in milliseconds.
func (j *job) note(slotPrefix, kind string) (key string, life int64) {
	key = slotPrefix + kind + j.id
	if j.Mark == nil {
		return key, noteGrace.Milliseconds() // only this round can repeat it
	}
	j.notes = append(j.notes, key)
	return key, dedupe.LifetimeMillis
}

// writer is a mark, with the round's batches that bear it.
type writer struct {
	key, stored string
	jobs        []*job
}

type round struct {
	*Store
	jobs    []*job
	writers map[string]*writer
}

func newRound(s *Store, submissions []*submission) *round {
	r := &round{Store: s, writers: map[string]*writer{}}
	for _, from := range submissions {
		for i := range from.batches {
			j := &job{Batch: &from.batches[i], from: from, receipt: &from.receipts[i]}
			if r.jobs = append(r.jobs, j); j.Mark == nil {
				j.id = digest(rand.Text())
				continue
			}
			name := dedupe.Name(j.Mark)
			w := r.writers[name]
			if w == nil {
				w = &writer{key: markKey(name)}
				r.writers[name] = w
			}
			j.id = digest(strconv.FormatUint(j.Mark.Sequence, 10) + " " + name)
			w.jobs = append(w.jobs, j)
		}
	}
	return r
}

func (r *round) run() {
	r.judge()
	r.swap()
	r.change()
	r.remember()
}

// judge reads the marks, and decides on each writer's batches as if those before had been applied.
func (r *round) judge() {
	writers := slices.Collect(maps.Values(r.writers))
	requests := make([]*request, len(writers))
	for i, w := range writers {
		requests[i] = command("get", w.key)
	}
	r.engine.run(context.Background(), 0, requests)
	for i, w := range writers {
		w.stored = requests[i].text()
		memory, err := dedupe.Decode([]byte(w.stored))
		if requests[i].err != nil {
			err = r.engine.name(requests[i].err)
		}
		for _, j := range w.jobs {
			if err != nil {
				j.fail(err)
			} else if status := memory.Judge(j.Batch); status == store.Applied {
				memory.Remember(j.Mark, store.Receipt{})
			} else {
				*j.receipt = memory.Recall(j.Mark, status)
			}
		}
	}
}

func (r *round) swap() {
	var swapping []*job
	var requests []*request
	for _, j := range r.jobs {
		if len(j.Swaps) == 0 || !j.goesAhead() {
			continue
		}
		note, life := j.note("{hc}hc:", "swap:")
		arguments := []any{life}
		for _, swap := range j.Swaps {
			arguments = append(arguments, swap.Name, string(swap.Old), string(swap.Value))
		}
		script := swapScript
		if len(j.Swaps) == 1 && len(j.Changes) == 0 {
			script = loneSwapScript
		}
		swapping, requests = append(swapping, j), append(requests, script.call([]string{recordsKey, recordNamesKey, note}, arguments...))
	}
	r.engine.write(requests)
	for i, j := range swapping {
		if requests[i].err != nil {
			j.fail(r.engine.name(requests[i].err))
		} else if requests[i].reply != int64(1) {
			j.receipt.Status = store.Conflict
		}
	}
}

func (r *round) change() {
	slots := map[string]*slot{}
	for _, j := range r.jobs {
		if j.goesAhead() {
			r.engine.plan(slots, j)
		}
	}
	planned := slices.Collect(maps.Values(slots))
	requests := make([]*request, len(planned))
	for i, s := range planned {
		requests[i] = s.request(r.engine.replicas > 0)
	}
	r.engine.write(requests)
	for i, s := range planned {
		err := requests[i].err
		if err == nil {
			err = s.distribute(requests[i].reply)
		}
		if err != nil {
			s.fail(r.engine.name(err))
		}
	}
	for _, j := range r.jobs {
		if j.goesAhead() {
			*j.receipt = store.ReceiptOf(j.Batch, j.results)
		}
	}
}

// remember adds the applied batches to their marks, again if another server has changed one meanwhile.
func (r *round) remember() {
	pending := slices.Collect(maps.Values(r.writers))
	for len(pending) > 0 {
		var changed []*writer
		var requests []*request
		for _, w := range pending {
			if next := w.update(); next != w.stored {
				changed, requests = append(changed, w), append(requests, markScript.call([]string{w.key}, w.stored, next, int64(dedupe.LifetimeMillis)))
			} else {
				r.release(w)
			}
		}
		r.engine.write(requests)
		pending = nil
		for i, w := range changed {
			if held, overtaken := requests[i].reply.(string); overtaken {
				w.stored, pending = held, append(pending, w)
			} else if requests[i].err != nil {
				w.fail(r.engine.name(requests[i].err))
			} else {
				r.release(w)
			}
		}
	}
}

// update returns the mark with the round's batches in it. A repeat from within the round gets its answer here.
func (w *writer) update() string {
	memory, err := dedupe.Decode([]byte(w.stored))
	if err != nil {
		w.fail(err)
	}
	applied := false
	for i, j := range w.jobs {
		original := slices.IndexFunc(w.jobs[:i], func(earlier *job) bool { return earlier.id == j.id && earlier.receipt.Status != store.OutOfOrder })
		switch {
		case j.goesAhead():
			memory.Remember(j.Mark, *j.receipt)
			applied = true
		case j.receipt.Status != store.Repeated || original < 0:
		case w.jobs[original].failed || w.jobs[original].receipt.Status == store.Conflict:
			j.fail(errAway)
		default:
			*j.receipt = memory.Recall(j.Mark, store.Repeated)
		}
	}
	if !applied {
		return w.stored
	}
	return string(memory.Encode())
}

func (w *writer) fail(err error) {
	for _, j := range w.jobs {
		j.fail(err)
	}
}

func (r *round) release(w *writer) {
	for _, j := range w.jobs {
		if j.goesAhead() {
			r.spent.add(j.notes)
		}
	}
}
