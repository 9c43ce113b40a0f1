package access

import (
	"cmp"
	"context"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/analytics/users"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// CheckIn says that a user did an event or, with Undo, that they did not.
type CheckIn struct {
	Site, Event string
	// Own says that a signed-in user speaks of themselves, and may leave User empty.
	Own  bool
	User string
	// Date is empty for the day on which the check-in was made.
	Date string
	Undo bool
	// Invalid is what the door found wrong with it. Only a caller who has the right to check in is told.
	Invalid error
}

// OwnSite returns a site if the caller is one of its signed-in users.
func (g *Gate) OwnSite(ctx context.Context, caller *Caller, id string) (*sites.Site, error) {
	if caller.claims == nil || caller.site != id {
		return nil, fault.New(wire.CodeForbidden, "this needs the JWT of a user of site %.80q", id)
	}
	return g.features.Sites.Get(ctx, id)
}

// Subject returns the user that a request is about, given the one that it names.
func (c *Caller) Subject(named string) (string, error) {
	switch own := c.User(); {
	case own == "" && named == "":
		return "", fault.New(wire.CodeMalformed, "user is required")
	case own == "":
		return named, nil
	case named != "" && named != own:
		return "", fault.New(wire.CodeForbidden, "a signed-in user may name no one else")
	default:
		return own, nil
	}
}

// mayCheckIn holds the rules of check-ins, for every door. A backend may change any user's bit on any
// day. A signed-in user may set their own on the day when they act, and clear it if the site lets them.
func (g *Gate) mayCheckIn(ctx context.Context, caller *Caller, c CheckIn, made time.Time) (site *sites.Site, act users.Act, err error) {
	if c.Own {
		site, err = g.OwnSite(ctx, caller, c.Site)
	} else {
		site, err = g.SiteFor(ctx, caller, c.Site, true)
	}
	if err != nil {
		return nil, act, err
	}
	if c.Own && c.Undo && !site.UsersMayUndo {
		return nil, act, fault.New(wire.CodeForbidden, "users of site %q may not undo: users_may_undo is off", c.Site)
	}
	if c.Invalid != nil {
		return nil, act, c.Invalid
	}
	user := c.User
	if c.Own {
		if user, err = caller.Subject(c.User); err != nil {
			return nil, act, err
		}
	}
	day := site.DayOf(made)
	if c.Own && c.Date != "" && c.Date != day {
		return nil, act, fault.New(wire.CodeForbidden, "a signed-in user may change only today")
	}
	act = users.Act{Event: c.Event, Day: cmp.Or(c.Date, day), Users: []string{user}, Undo: c.Undo, ByUser: c.Own}
	return site, act, act.Check(site)
}

// CheckIn records or undoes a check-in that comes by itself. Changed says that it was the first of its
// day, or that there was one to undo. A request id, if any, makes a repeat get the same answer.
func (g *Gate) CheckIn(ctx context.Context, caller *Caller, c CheckIn, requestID string) (changed bool, day string, err error) {
	now := g.now()
	site, act, err := g.mayCheckIn(ctx, caller, c, now)
	if err != nil {
		return false, "", err
	}
	reservation := g.reserve(caller, site)
	defer reservation.Settle()
	charges, err := reservation.CheckIn(caller.User())
	if err != nil {
		return false, "", err
	}
	// From here even a refusal reads the store: a new event on a full site lists all the others.
	charges.Keep()
	if c.Undo {
		changed, err = g.features.Activity.Undo(ctx, site, act.Users[0], act.Event, act.Day)
		return changed, act.Day, err
	}
	request := users.CheckIn{User: act.Users[0], Event: act.Event, Day: c.Date, RequestID: requestID, ByUser: act.ByUser}
	return g.features.Activity.CheckIn(ctx, site, request, site.DayOf(now))
}

// addCheckIn is CheckIn for an entry of a batch.
func (p *plan) addCheckIn(ctx context.Context, index int, c CheckIn) error {
	site, act, err := p.gate.mayCheckIn(ctx, p.caller, c, p.gate.now().Add(-p.request.Age))
	if err := cmp.Or(err, p.writerRefusal); err != nil {
		return err
	}
	charges, err := p.reservation.CheckIn(p.caller.User())
	if err != nil {
		return err
	}
	// The store does not yet have a check-in of this same batch, so it could not find it to undo.
	c.Undo = false
	if set, ok := p.checkedIn[c]; ok && act.Undo {
		p.add(index, charges, store.Change{Op: store.ClearBits, Key: set.Key, Bits: set.Bits})
		return nil
	}
	changes, err := p.gate.features.Activity.Changes(ctx, site, act)
	if err != nil {
		return err
	}
	if !act.Undo {
		changes[0].Memo = &index
		if p.checkedIn == nil {
			p.checkedIn = map[CheckIn]store.Change{}
		}
		p.checkedIn[c] = changes[0]
	}
	p.add(index, charges, changes...)
	return nil
}
