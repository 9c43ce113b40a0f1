package sync

import (
	"context"
	"slices"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/analytics/users"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

var errErased = fault.New(wire.CodeUnauthorized, "the user has been erased")

// bind ties a lasting link to its credentials, and keeps a signed-in user online while it lasts.
func (s *session) bind(ctx context.Context) error {
	s.unbind = s.caller.AfterEnd(s.link.interrupt)
	if s.caller.User() == "" {
		return nil
	}
	site, err := s.gateway.gate.MayCheckInSelf(ctx, s.caller, s.caller.Site(), false)
	if err == nil {
		s.userLease, err = s.gateway.online.Join(ctx, site, s.caller.User(), func() { s.link.interrupt(errErased) })
	}
	return err
}

func isUsersKey(key string) bool {
	_, _, own := wire.ParseOwnKey(key)
	_, _, _, others := wire.ParseUserKey(key)
	return own || others
}

// undoes reports whether a batch takes back a check-in. What that changes depends on what is
// stored, so such a batch shares no commit with those before it.
func undoes(batch step) bool {
	return slices.ContainsFunc(batch.entries, func(entry wire.Entry) bool { return entry.Kind == wire.ClearBits && isUsersKey(entry.Key) })
}

// actOf reads an entry on a user's key, if the caller may send it.
func (s *session) actOf(ctx context.Context, batch wire.Batch, entry wire.Entry) (site *sites.Site, act users.Act, err error) {
	act.Undo = entry.Kind == wire.ClearBits
	id, event, user, forOthers := wire.ParseUserKey(entry.Key)
	if forOthers {
		site, err = s.gateway.gate.MayCheckInOthers(ctx, s.caller, id)
	} else {
		id, event, act.ByUser = wire.ParseOwnKey(entry.Key)
		user = s.caller.User()
		site, err = s.gateway.gate.MayCheckInSelf(ctx, s.caller, id, act.Undo)
	}
	switch {
	case err != nil:
		return nil, act, err
	case entry.Bits == nil:
		return nil, act, fault.New(wire.CodeWrongType, "key %.80q takes only bits", entry.Key)
	case entry.Bits.Count() != 1 || !entry.Bits.Get(0):
		return nil, act, fault.New(wire.CodeForbidden, "key %.80q has only bit 0, which stands for the user", entry.Key)
	}
	act.Event, act.Users, act.Day = event, []string{user}, site.DayOf(time.Now().Add(-ageOf(batch)))
	return site, act, act.Check(site)
}

// pendingCheckIns has the change to the day's bitmap for each key that a batch has set so far.
type pendingCheckIns map[string]store.Change

// prepareCheckIn returns the Changes of an access.CheckIn.
func (s *session) prepareCheckIn(ctx context.Context, batch wire.Batch, entry wire.Entry, index int, pending pendingCheckIns) (func() ([]store.Change, error), error) {
	site, act, err := s.actOf(ctx, batch, entry)
	if err != nil {
		return nil, err
	}
	return func() ([]store.Change, error) {
		if set, ok := pending[entry.Key]; ok && act.Undo {
			return []store.Change{{Op: store.ClearBits, Key: set.Key, Bits: set.Bits}}, nil
		}
		changes, err := s.gateway.activity.Changes(ctx, site, act)
		if err == nil && !act.Undo {
			changes[0].Memo = &index
			pending[entry.Key] = changes[0]
		}
		return changes, err
	}, nil
}
