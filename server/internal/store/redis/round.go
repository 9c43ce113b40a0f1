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
	submission *submission
	receipt    *store.Receipt
	// id is part of the job's dedupe keys. It is the same for every copy of a marked batch.
	id         string
	dedupeKeys []string
	results    []store.Result
	failed     bool
}

func (j *job) fail(err error) { j.failed, j.submission.err = true, err }

func (j *job) shouldApply() bool { return !j.failed && j.receipt.Status == store.Applied }

// dedupeKey returns the job's dedupe key in a slot, and its TTL in milliseconds.
func (j *job) dedupeKey(slotPrefix, infix string) (key string, ttl int64) {
	key = slotPrefix + infix + j.id
	if j.Mark == nil {
		return key, dedupeGrace.Milliseconds() // only this round can repeat it
	}
	j.dedupeKeys = append(j.dedupeKeys, key)
	return key, dedupe.LifetimeMillis
}

// writer is a writer's mark, with that writer's batches in this round.
type writer struct {
	key, stored string
	jobs        []*job
	// done is the sequence up to which the writer says that it is done, or 0.
	done uint64
	// shortened says that an earlier Done has cut the stored mark's TTL, so that another need write nothing.
	shortened bool
}

// round is the batches that are sent to the engine together.
type round struct {
	*Store
	jobs    []*job
	writers map[string]*writer
}

func newRound(s *Store, submissions []*submission) *round {
	r := &round{Store: s, writers: map[string]*writer{}}
	for _, from := range submissions {
		for i := range from.batches {
			j := &job{Batch: &from.batches[i], submission: from, receipt: &from.receipts[i]}
			if j.Mark == nil {
				j.id, r.jobs = digest(rand.Text()), append(r.jobs, j)
				continue
			}
			name := dedupe.Name(j.Mark)
			w := r.writers[name]
			if w == nil {
				w = &writer{key: markKey(name)}
				r.writers[name] = w
			}
			if j.Mark.Done {
				w.done = max(w.done, j.Mark.Sequence)
				continue
			}
			j.id = digest(strconv.FormatUint(j.Mark.Sequence, 10) + " " + name)
			r.jobs, w.jobs = append(r.jobs, j), append(w.jobs, j)
		}
	}
	return r
}

func (r *round) run() {
	r.deduplicate()
	r.applySwaps()
	r.applyChanges()
	r.updateMarks()
}

// deduplicate reads the marks, and finds the batches that are repeats or out of order. It checks each as
// if the writer's earlier batches in the round had been applied.
func (r *round) deduplicate() {
	writers := slices.Collect(maps.Values(r.writers))
	requests := make([]*request, len(writers))
	for i, w := range writers {
		requests[i] = command("get", w.key)
	}
	ttls := map[*writer]*request{}
	for _, w := range writers {
		if w.done > 0 {
			ttls[w] = command("pttl", w.key)
			requests = append(requests, ttls[w])
		}
	}
	r.engine.run(context.Background(), 0, requests)
	for w, asked := range ttls {
		ttl, _ := asked.reply.(int64)
		w.shortened = ttl > 0 && ttl <= dedupe.DoneLifetimeMillis
	}
	for i, w := range writers {
		w.stored = requests[i].text()
		memory, err := dedupe.Decode([]byte(w.stored))
		if requests[i].err != nil {
			err = r.engine.clientError(requests[i].err)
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

func (r *round) applySwaps() {
	var swapping []*job
	var requests []*request
	for _, j := range r.jobs {
		if len(j.Swaps) == 0 || !j.shouldApply() {
			continue
		}
		dedupeKey, ttl := j.dedupeKey(recordsPrefix, swapDedupeInfix)
		arguments := []any{ttl}
		for _, swap := range j.Swaps {
			arguments = append(arguments, swap.Name, string(swap.Old), string(swap.Value))
		}
		script := swapScript
		if len(j.Swaps) == 1 && len(j.Changes) == 0 {
			script = singleSwapScript
		}
		swapping, requests = append(swapping, j), append(requests, script.call([]string{recordsKey, recordNamesKey, dedupeKey}, arguments...))
	}
	r.engine.write(requests)
	for i, j := range swapping {
		if requests[i].err != nil {
			j.fail(r.engine.clientError(requests[i].err))
		} else if requests[i].reply != int64(1) {
			j.receipt.Status = store.Conflict
		}
	}
}

func (r *round) applyChanges() {
	slots := map[string]*slot{}
	for _, j := range r.jobs {
		if j.shouldApply() {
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
			err = s.assignResults(requests[i].reply)
		}
		if err != nil {
			s.fail(r.engine.clientError(err))
		}
	}
	for _, j := range r.jobs {
		if j.shouldApply() {
			*j.receipt = store.ReceiptOf(j.Batch, j.results)
		}
	}
}

// updateMarks records the applied batches in their marks. It is a compare-and-swap, and retries if another
// server has changed a mark meanwhile.
func (r *round) updateMarks() {
	pending := slices.Collect(maps.Values(r.writers))
	for len(pending) > 0 {
		var changed []*writer
		var requests []*request
		for _, w := range pending {
			if next, ttl := w.update(); ttl > 0 {
				changed, requests = append(changed, w), append(requests, markScript.call([]string{w.key}, w.stored, next, ttl))
			} else {
				r.releaseDedupeKeys(w)
			}
		}
		r.engine.write(requests)
		pending = nil
		for i, w := range changed {
			if current, conflict := requests[i].reply.(string); conflict {
				w.stored, pending = current, append(pending, w)
			} else if requests[i].err != nil {
				w.fail(r.engine.clientError(requests[i].err))
			} else {
				r.releaseDedupeKeys(w)
			}
		}
	}
}

// update returns the encoded mark with the round's batches in it, and its TTL, which is 0 if there is nothing
// to write. It also fills in the receipt of a batch that repeats another in the same round.
func (w *writer) update() (mark string, ttl int64) {
	memory, err := dedupe.Decode([]byte(w.stored))
	if err != nil {
		w.fail(err)
		return "", 0
	}
	applied := false
	for i, j := range w.jobs {
		original := slices.IndexFunc(w.jobs[:i], func(earlier *job) bool { return earlier.id == j.id && earlier.receipt.Status != store.OutOfOrder })
		switch {
		case j.shouldApply():
			memory.Remember(j.Mark, *j.receipt)
			applied = true
		case j.receipt.Status != store.Repeated || original < 0:
		case w.jobs[original].failed || w.jobs[original].receipt.Status == store.Conflict:
			j.fail(errUnavailable)
		default:
			*j.receipt = memory.Recall(j.Mark, store.Repeated)
		}
	}
	switch {
	case w.done > 0 && (applied || w.stored != "" && !w.shortened) && memory.EndsBy(w.done):
		return string(memory.Encode()), dedupe.DoneLifetimeMillis
	case applied:
		return string(memory.Encode()), dedupe.LifetimeMillis
	}
	return "", 0
}

func (w *writer) fail(err error) {
	for _, j := range w.jobs {
		j.fail(err)
	}
}

func (r *round) releaseDedupeKeys(w *writer) {
	for _, j := range w.jobs {
		if j.shouldApply() {
			r.obsolete.add(j.dedupeKeys)
		}
	}
}
