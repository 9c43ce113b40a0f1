package sync

import (
	"context"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

var errTooManyFollows = fault.New(wire.CodeTooLarge, "a connection may follow at most %d keys", wire.MaxFollows)

// question is a Follow on its way to its answer.
type question struct {
	wire.Follow
	// again is the live follower that a Follow without a key asks about.
	again *follower
	key   *followedKey
	read  *reading
	err   error
}

// leadingFollows returns the Follows that steps start with, as far as they are about different requests.
func leadingFollows(steps []step) (follows []wire.Follow) {
	for _, step := range steps {
		next, ok := step.frame.(wire.Follow)
		if !ok || slices.ContainsFunc(follows, func(earlier wire.Follow) bool { return earlier.Request == next.Request }) {
			break
		}
		follows = append(follows, next)
	}
	return follows
}

// follow answers some Follows, which share one wait. The session handles nothing else meanwhile, and so
// each answer holds the batches before it and none of those after it.
func (s *session) follow(ctx context.Context, follows []wire.Follow) {
	hub, opening := s.gateway.follows, 0
	var questions []*question
	for _, frame := range follows {
		if frame.Key != "" {
			s.link.unwatch(frame.Request)
		}
		again, open := s.link.following(frame.Request)
		q, name := &question{Follow: frame, again: again}, frame.Key
		switch {
		case again != nil:
			name = again.key.name
		case name == "" && s.link.isPersistent():
			continue // it has crossed the Error that ended its following, and a second could end the next
		case open+opening >= wire.MaxFollows:
			q.err = errTooManyFollows
		}
		if q.err == nil {
			q.err = s.mayFollow(ctx, name)
		}
		if q.err == nil {
			q.key, q.read, q.err = hub.ask(s.caller, name)
		}
		if q.err == nil {
			defer hub.release(q.key)
			if again == nil {
				opening++
			}
		}
		questions = append(questions, q)
	}
	for _, q := range questions {
		if q.err == nil {
			q.err = hub.await(q.read)
		}
		if q.err == nil {
			q.err = s.link.answerFollow(s, q)
		}
		// An Error ends a following, so the client must get only one.
		if q.err != nil && (q.again == nil || hub.remove(q.again.socket, q.Request)) {
			s.refuse(q.Request, q.err)
		}
	}
}

func (s *session) mayFollow(ctx context.Context, key string) error {
	if err := s.gateway.gate.MayFollow(ctx, s.caller, key); err != nil {
		return err
	}
	if isFigure(key) {
		return fault.New(wire.CodeWrongType, "a figure can be watched, but not followed")
	}
	return nil
}
