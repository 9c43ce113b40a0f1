package users

import (
	"context"
	"time"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// Act says that some users did an event on a day or, with Undo, that they did not.
type Act struct {
	Event string
	// Day is in the site's zone, as time.DateOnly.
	Day   string
	Users []string
	Undo  bool
	// ByUser says that the user reports it, and not the site's backend.
	ByUser bool
}

// Check refuses an act that cannot be recorded. Tomorrow is allowed, since it is today somewhere.
func (act *Act) Check(site *sites.Site) error {
	if err := calendar.CheckDay(act.Day); err != nil {
		return err
	}
	if last := site.DayOf(time.Now().AddDate(0, 0, 1)); act.Day < calendar.FirstDay || act.Day > last {
		return fault.New(wire.CodeOutOfRange, "the date %s is not from %s to %s", act.Day, calendar.FirstDay, last)
	}
	for _, user := range act.Users {
		if err := CheckUser(site, user); err != nil {
			return err
		}
	}
	return CheckEvent(act.Event)
}

// Changes returns what records an act, for the caller to apply in one batch. It lists a new event
// and new users itself. The first change is to the day's bitmap; there are none if an undo has
// nothing to take back.
func (a *Activity) Changes(ctx context.Context, site *sites.Site, act Act) ([]store.Change, error) {
	if err := act.Check(site); err != nil || len(act.Users) == 0 {
		return nil, err
	}
	key := sites.ActiveKey(site.ID, act.Event, act.Day)
	if act.Undo {
		return a.undo(ctx, site, key, act.Users)
	}
	limit := maxEvents
	// One user's made-up names must not keep all the others from checking in.
	if act.ByUser && act.Event != DefaultEvent {
		limit = maxEventsOfUsers
	}
	if err := a.widen(ctx, site, act.Event, act.Day, limit); err != nil {
		return nil, err
	}
	offsets, err := a.Assign(ctx, site, act.Users...)
	if err != nil {
		return nil, err
	}
	return setting(site.ID, key, bitmap.Of(offsets...)), nil
}

func setting(site, key string, bits *bitmap.Bitmap) []store.Change {
	return []store.Change{
		{Op: store.SetBits, Key: key, Bits: bits},
		{Op: store.SetBits, Key: sites.UsersKey(site), Bits: bits},
	}
}

func (a *Activity) undo(ctx context.Context, site *sites.Site, key string, users []string) ([]store.Change, error) {
	offsets, missing, err := a.lookUp(ctx, site, users)
	if err != nil {
		return nil, err
	}
	bits := new(bitmap.Bitmap)
	for i, offset := range offsets {
		if len(missing) > 0 && missing[0] == i {
			missing = missing[1:]
		} else {
			bits.Set(offset)
		}
	}
	// Clearing bits would create the key.
	if exists, err := a.store.Exists(ctx, key); !exists || bits.Count() == 0 {
		return nil, err
	}
	return []store.Change{{Op: store.ClearBits, Key: key, Bits: bits}}, nil
}
