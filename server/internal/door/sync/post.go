package sync

import (
	"context"
	"io"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/door/usage"
	"github.com/headcount/headcount/server/internal/fault"
)

// Exchange handles the body of a POST, and returns the frames that answer it. With a failure, they
// are its Error frame alone.
func (g *Gateway) Exchange(ctx context.Context, peer access.Peer, body io.Reader) (answer []byte, failure *fault.Error) {
	var out reply
	s := session{gateway: g, link: &out, peer: peer}
	defer s.close()
	// From then on the HTTP door counts the answer.
	defer out.sending.Release()
	err := s.open()
	if err == nil {
		// A beacon's sender leaves at once, and its batches must still be stored.
		err = g.recoverPanic(func() error { return s.receive(context.WithoutCancel(ctx), body) })
	}
	if err != nil {
		failure = g.publicError(err)
		return wire.Append(nil, g.refusal(0, failure)), failure
	}
	return out.message, nil
}

// maxPostedUpdates leaves room in an answer for the Errors of the Follows that do not fit.
const maxPostedUpdates = wire.MaxMessage - 64<<10

// reply is the link of a POST.
type reply struct {
	message []byte
	full    bool
	// follows counts the Follows that were answered, and sending is the memory of their values.
	follows int
	sending usage.Allowance
}

// send leaves out what does not fit in one message. The client sends unanswered batches again.
func (r *reply) send(frame wire.Frame) {
	r.extend(func(message []byte) []byte { return wire.Append(message, frame) })
}

func (r *reply) extend(appendFrames func(message []byte) []byte) {
	if r.full {
		return
	}
	longer := appendFrames(r.message)
	r.full = len(longer) > wire.MaxMessage
	if !r.full {
		r.message = longer
	}
}

func (r *reply) watch(request uint64, _ string, count int64) error {
	r.send(wire.Count{Request: request, Value: count})
	return nil
}

func (r *reply) following(uint64) (*follower, int) { return nil, r.follows }

func (r *reply) answerFollow(s *session, q *question) error {
	r.follows++
	return s.gateway.follows.answerPost(r, s, q)
}

func (*reply) welcome(*access.Caller) {}
func (*reply) isPersistent() bool     { return false }
func (*reply) interrupt(error)        {}
func (*reply) unwatch(uint64)         {}
