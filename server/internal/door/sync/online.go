package sync

import (
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

var errErased = fault.New(wire.CodeUnauthorized, "the user has been erased")

// bindCredentials ties a persistent link to its credentials, and keeps a signed-in user online while it lasts.
func (s *session) bindCredentials(ctx context.Context) (err error) {
	s.unbind = s.caller.AfterEnd(s.link.interrupt)
	if s.caller.User() == "" {
		return nil
	}
	s.userLease, err = s.gateway.gate.JoinOnline(ctx, s.caller, func() { s.link.interrupt(errErased) })
	return err
}

// handleHere has no answer. A caller who may not visit, such as a bot, is just not online.
func (s *session) handleHere(ctx context.Context, here wire.Here) {
	from, err := s.gateway.gate.MayVisit(ctx, s.caller)
	if err == nil && s.link.isPersistent() {
		s.lease, err = s.gateway.visits.Enter(ctx, from, here, s.lease)
	} else if err == nil {
		err = s.gateway.visits.Beacon(ctx, from, here)
	}
	s.gateway.logIfStorageFailed(err)
}
