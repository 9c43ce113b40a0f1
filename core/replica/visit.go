package replica

import (
	"errors"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

// renewMillis renews the 30 s lease that a POST gives before it runs out.
const renewMillis = 20_000

// ErrInvalidVisit means that a visit or a presence token cannot be sent as it is.
var ErrInvalidVisit = errors.New("a visit's number must rise, and its fields must fit the protocol")

// Visit is a page view or an event. Whoever noticed it has numbered it under the replica's writer,
// and may have sent it already.
type Visit struct {
	// Sequence is above every number that the writer has used. Those skipped are given up.
	Sequence uint64
	// At is when it happened, by the same clock as now.
	At                   int64
	URL, Referrer, Event string
	// Visitor is hashed to a register and never sent. With none, the server derives the visitor.
	Visitor []byte
}

// Visit seals a visit as a batch of its own.
func (r *Replica) Visit(now int64, visit Visit) error {
	r.advance(now)
	switch {
	case !validKey(visit.URL):
		return ErrInvalidKey
	case visit.Sequence <= r.sequence || visit.Sequence >= never || max(len(visit.Referrer), len(visit.Event)) > wire.MaxKey:
		return ErrInvalidVisit
	case r.Full():
		return ErrBacklogFull
	}
	value := wire.VisitValue{Referrer: visit.Referrer, Event: visit.Event}
	if len(visit.Visitor) > 0 {
		value.Identity, value.Register = wire.ByRegister, hll.RegisterOf(visit.Visitor)
	}
	r.sequence = visit.Sequence
	entries := wire.AppendEntry(nil, wire.Entry{Kind: wire.Visit, Key: visit.URL, Visit: &value})
	r.keep(&batch{sequence: r.sequence, createdAt: r.clock - max(0, now-visit.At), entries: entries, visited: visit.URL})
	return nil
}

// lease is where the replica says that its visitor is. It is never queued or stored.
type lease struct {
	wire.Here
	// sent says that this connection has had it. Over POST, it is due again at dueAt.
	sent  bool
	dueAt int64
}

// Here keeps the visitor online at url, on this connection and every later one. The token has
// wire.TokenSize bytes, or none to let the server derive the visitor.
func (r *Replica) Here(token, url string) error {
	switch {
	case !validKey(url):
		return ErrInvalidKey
	case token != "" && len(token) != wire.TokenSize:
		return ErrInvalidVisit
	}
	if here := (wire.Here{Token: token, URL: url}); here != r.lease.Here {
		r.lease = lease{Here: here}
	}
	return nil
}

// addHere leaves the URL out if the message's last batch is a visit to it.
func (r *Replica) addHere(m *message, visited string) {
	here := r.lease.Here
	if here.URL == "" || r.lease.sent || r.link.post && r.clock < r.lease.dueAt {
		return
	}
	if here.URL == visited {
		here.URL = ""
	}
	r.lease.sent = m.add(here)
	if r.lease.sent && r.link.post {
		r.lease.dueAt = r.clock + renewMillis
	}
}
