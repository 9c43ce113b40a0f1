package replica

import (
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
)

// Follower is the handle of a followed key. Its view is the server's value, with the replica's own
// changes on top for as long as that value may lack them.
//
// An ack is not enough to take a change off, since the update that holds it comes later. So the change
// stays until the answer to a Follow, which holds all that was acked before it.
type Follower struct {
	replica *Replica
	request *request
	key     string

	// server is the value as the last update left it. hasValue is false until there was one, or a Restore.
	server   wire.Value
	hasValue bool
	// confirmed says that the server has answered at least once.
	confirmed bool
	// digest is that of server, or 0 if it is still to be worked out. damaged says that server is in doubt.
	digest  uint64
	damaged bool
	// acked are the replica's changes that were acked since the last answer.
	acked []wire.Entry
	// base is the server's counter as last known without any of the replica's increments that are on top.
	// An update that is no answer may hold some of those, and they would count twice.
	base int64

	view      wire.Value
	viewStale bool
	// reported is the view at the last call of Changes, and announced says that Changed was emitted since.
	reported  wire.Value
	announced bool
}

// Follow starts to follow a key, or returns its open handle. Events name it by its Request: Updated and
// Changed while it lasts, and RequestFailed if the server ends it. Cancel ends it too.
func (r *Replica) Follow(key string) (*Follower, error) {
	if f := r.followers[key]; f != nil {
		return f, nil
	} else if !validKey(key) {
		return nil, ErrInvalidKey
	} else if len(r.followers) >= wire.MaxFollows {
		return nil, ErrTooManyRequests
	}
	f := &Follower{replica: r, key: key, viewStale: true}
	r.lastRequest++
	f.request = &request{id: r.lastRequest, follower: f}
	r.requests, r.followers[key] = append(r.requests, f.request), f
	return f, nil
}

// Request returns the number that events and Cancel know the follower by.
func (f *Follower) Request() uint64 { return f.request.id }

// HasValue reports whether the server, or Restore, has given the follower a value.
func (f *Follower) HasValue() bool { return f.hasValue }

// Confirmed reports whether the server has answered. No event tells of an answer that leaves a restored value as it is.
func (f *Follower) Confirmed() bool { return f.confirmed }

// View returns the value to show. The caller must not change it, and it is good until the replica is next called.
func (f *Follower) View() wire.Value {
	if !f.viewStale {
		return f.view
	}
	f.view, f.viewStale = f.server.Clone(), false
	own := f.ownChanges()
	if f.view.IsCounter && slices.ContainsFunc(own, isIncrement) {
		f.view.Amount = f.base
	}
	for _, entry := range own {
		overlay(&f.view, entry)
	}
	f.replica.eachUnsealed(f.key, func(entry wire.Entry) { overlay(&f.view, entry) })
	return f.view
}

// Changes returns the bits that the view has gained and lost since the last call, and whether it has changed at all.
func (f *Follower) Changes() (set, cleared *bitmap.Bitmap, changed bool) {
	before, now := f.reported, f.View()
	f.reported, f.announced = now.Clone(), false
	set, cleared = bitmap.AndNot(bitsOf(now), bitsOf(before)), bitmap.AndNot(bitsOf(before), bitsOf(now))
	if before.Bits != nil && now.Bits != nil {
		return set, cleared, set.Count()+cleared.Count() > 0
	}
	return set, cleared, before.Digest() != now.Digest()
}

func bitsOf(v wire.Value) *bitmap.Bitmap {
	if v.Bits == nil {
		return new(bitmap.Bitmap)
	}
	return v.Bits
}

func isIncrement(entry wire.Entry) bool { return entry.Kind == wire.Increment }

// ownChanges returns the sealed changes that go on top of the server's value, in the order of their applying.
func (f *Follower) ownChanges() []wire.Entry {
	own := slices.Clone(f.acked)
	for _, q := range f.replica.queues {
		for _, b := range q.batches {
			for _, entry := range b.parse() {
				if entry.Key == f.key && entry.Kind != wire.Visit {
					own = append(own, entry)
				}
			}
		}
	}
	return own
}

// announce tells the host that the view may have changed.
func (f *Follower) announce() {
	if !f.announced {
		f.announced = true
		f.replica.emit(Event{Kind: Changed, Request: f.request.id, Key: f.key})
	}
}

func (f *Follower) outdate() {
	f.viewStale = true
	f.announce()
}

// showOwn puts a change that was just made on the view of its key, if that is followed.
func (r *Replica) showOwn(key string, change func(*wire.Value)) {
	if len(r.followers) == 0 {
		return
	}
	if f := r.followers[key]; f != nil {
		if !f.viewStale {
			change(&f.view)
		}
		f.announce()
	}
}

// noteAck moves a batch's changes to the followers of their keys, but for those that were refused.
func (r *Replica) noteAck(b *batch, ack wire.Ack) {
	if len(r.followers) == 0 {
		return
	}
	for i, entry := range b.parse() {
		f := r.followers[entry.Key]
		if f == nil || entry.Kind == wire.Visit {
			continue
		}
		if slices.ContainsFunc(ack.Refusals, func(refusal wire.Refusal) bool { return refusal.Entry == i }) {
			f.outdate()
		} else {
			f.acked = append(f.acked, entry)
			r.emit(Event{Kind: Updated, Request: f.request.id, Key: f.key})
		}
		if f.request.askAgain = true; f.request.retries == 0 {
			f.request.dueAt = 0
		}
	}
}

// deferredAfter passes over the refusals of a moment, such as that of a POST's answer that was full.
const deferredAfter = 3

// putOff is for a following that the server has ended for now. The next starts from whatever value the
// follower has, so acked changes can go into it, and do not pile up. While it has none, a Restore may
// still come, and would replace them.
func (f *Follower) putOff(failure wire.Error) {
	if len(f.acked) > 0 && f.hasValue || len(f.acked) > wire.MaxEntries {
		f.server = f.withAcked()
		f.base, f.digest, f.acked = f.server.Amount, 0, nil
	}
	if f.request.retries == deferredAfter {
		f.replica.emit(Event{Kind: Deferred, Request: f.request.id, Key: f.key, Code: failure.Code, Message: failure.Message})
	}
}

// frame returns the Follow that starts the following on a connection or, if it is under way, asks again.
func (f *Follower) frame(underWay bool) wire.Follow {
	if underWay {
		return wire.Follow{Request: f.request.id}
	}
	if f.hasValue && !f.damaged && f.digest == 0 {
		f.digest = f.server.Digest()
	}
	return wire.Follow{Request: f.request.id, Key: f.key, Have: f.digest}
}

func (r *Replica) update(update wire.Update) {
	q := r.request(update.Request)
	if q == nil || q.follower == nil || !q.sent {
		return
	}
	f := q.follower
	if len(update.Change) > 0 {
		f.digest = 0
	}
	if f.damaged = f.server.Apply(update.Change) != nil; f.damaged {
		r.drop(Event{Kind: Offline, Code: wire.CodeMalformed, Message: "an update does not fit the followed value"})
		return
	}
	news := len(update.Change) > 0 || !f.hasValue
	if update.Answer {
		news = news || len(f.acked) > 0
		q.answered, q.askAgain, q.retries, f.acked = true, false, 0, nil
		r.link.answeredFollow, f.confirmed = true, true
		if r.link.post {
			q.dueAt = r.clock + followPollMillis
		}
	}
	if base := f.base; update.Answer || !slices.ContainsFunc(f.ownChanges(), isIncrement) {
		f.base = f.server.Amount
		news = news || f.base != base
	}
	if news {
		f.hasValue = true
		r.emit(Event{Kind: Updated, Request: q.id, Key: f.key})
		f.outdate()
	}
}

// failFollowsAsUnsupported is for a server that has ended the connection over a frame that it does not know.
// It reports whether a Follow may have been that frame.
func (r *Replica) failFollowsAsUnsupported() bool {
	if !r.link.sentFollow || r.link.answeredFollow {
		return false
	}
	for _, q := range slices.Clone(r.requests) {
		if q.follower != nil && q.sent {
			r.reject(wire.Error{Request: q.id, Code: wire.CodeUnsupported, Message: "the server is too old to let keys be followed"})
		}
	}
	return true
}
