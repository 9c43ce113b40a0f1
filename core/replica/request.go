package replica

import (
	"slices"

	"github.com/headcount/headcount/core/wire"
)

const (
	maxQueries = 1024
	// maxQueryBytes bounds the keys of one query, so that it fits a message.
	maxQueryBytes    = messageBytes / 2
	pollMillis       = 3000
	followPollMillis = 1000
)

// request is an open query, watch or following.
type request struct {
	id    uint64
	keys  []string
	watch bool
	// follower is set for a following. askAgain says that it has had an ack since its last answer.
	follower *Follower
	askAgain bool
	// ticket covers the batches whose changes a query's answer must include.
	ticket uint64
	// sent says that it went out on this connection at sentAt; answered, that a watch is live there.
	sent, answered bool
	sentAt, dueAt  int64
	retries        int
	// last is the count that a watch last reported, if reported.
	last     int64
	reported bool
}

// Query asks for a key's count, or that of the union of several HLLs, with all changes made so
// far in it. A Counted or RequestFailed event answers. It waits for as long as the server is away.
func (r *Replica) Query(now int64, keys ...string) (id uint64, err error) {
	size := 0
	for _, key := range keys {
		if !validKey(key) {
			return 0, ErrInvalidKey
		}
		size += len(key)
	}
	switch {
	case len(keys) == 0:
		return 0, ErrInvalidKey
	case len(keys) > wire.MaxUnion || size > maxQueryBytes:
		return 0, ErrTooManyKeys
	}
	return r.open(&request{keys: slices.Clone(keys), ticket: r.Seal(now)}, maxQueries)
}

// Watch asks for a Counted event with a key's count, and for another whenever that changes.
func (r *Replica) Watch(key string) (id uint64, err error) {
	if !validKey(key) {
		return 0, ErrInvalidKey
	}
	return r.open(&request{keys: []string{key}, watch: true}, wire.MaxWatches)
}

func (r *Replica) open(opened *request, limit int) (uint64, error) {
	for _, other := range r.requests {
		if other.watch == opened.watch && other.follower == nil {
			limit--
		}
	}
	if limit <= 0 {
		return 0, ErrTooManyRequests
	}
	r.lastRequest++
	opened.id = r.lastRequest
	r.requests = append(r.requests, opened)
	return opened.id, nil
}

// Cancel ends a query, a watch or a following, if it is still open.
func (r *Replica) Cancel(id uint64) {
	if q := r.request(id); q != nil {
		if (q.watch || q.follower != nil) && q.sent && !r.link.post {
			r.unwatched = append(r.unwatched, id)
		}
		r.finish(q)
	}
}

func (r *Replica) request(id uint64) *request {
	for _, q := range r.requests {
		if q.id == id {
			return q
		}
	}
	return nil
}

func (r *Replica) finish(q *request) {
	if f := q.follower; f != nil {
		f.View() // which stays as it is from here on
		delete(r.followers, f.key)
	}
	r.requests = slices.DeleteFunc(r.requests, func(other *request) bool { return other == q })
}

// addRequests adds what is due. A query waits for the acks of its batches, since one that was
// merely sent may yet be put off.
func (r *Replica) addRequests(m *message) {
	for len(r.unwatched) > 0 && m.add(wire.Unwatch{Request: r.unwatched[0]}) {
		r.unwatched = r.unwatched[1:]
	}
	for _, q := range r.requests {
		again := q.askAgain && q.answered
		if q.sent && !again || r.clock < q.dueAt || !r.Acked(q.ticket) {
			continue
		}
		var frame wire.Frame = wire.Query{Request: q.id, Keys: q.keys}
		if q.watch {
			frame = wire.Watch{Request: q.id, Key: q.keys[0]}
		} else if q.follower != nil {
			frame = q.follower.frame(again)
		}
		if !m.add(frame) {
			return
		}
		q.sent, q.answered, q.sentAt = true, false, r.clock
		r.link.sentFollow = r.link.sentFollow || q.follower != nil
	}
}

func (r *Replica) answer(count wire.Count) {
	q := r.request(count.Request)
	switch {
	case q == nil || q.follower != nil:
		return
	case q.watch:
		q.answered, q.retries = true, 0
		if r.link.post {
			q.dueAt = r.clock + pollMillis
		}
		if q.reported && q.last == count.Value {
			return
		}
		q.last, q.reported = count.Value, true
	default:
		r.finish(q)
	}
	r.emit(Event{Kind: Counted, Request: q.id, Count: count.Value})
}

func (r *Replica) reject(failure wire.Error) {
	q := r.request(failure.Request)
	switch {
	case q == nil:
	case failure.Transient:
		q.sent, q.answered, q.dueAt = false, false, r.clock+r.backoff(&q.retries)
		if q.follower != nil {
			q.follower.putOff(failure)
		}
	default:
		r.finish(q)
		r.emit(Event{Kind: RequestFailed, Request: q.id, Code: failure.Code, Message: failure.Message})
	}
}
