package users

import (
	"context"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// Term stands for those who did an event on any of some dates or, with Every, on each of them.
type Term struct {
	Event string `json:"event"`
	calendar.Dates
	Every bool `json:"every"`
}

// Active is the users of a Term.
type Active struct {
	// Dates are the term's, with open ends closed at the event's first and last day.
	calendar.Dates
	Users  *bitmap.Bitmap
	Series []Bucket
}

// Bucket is a day, an ISO week or a month, cut to the term's dates.
type Bucket struct {
	Start string `json:"start"`
	Count uint64 `json:"count"`
}

// Active finds a term's users. If by is "day", "week" or "month", it also counts each such bucket.
func (a *Activity) Active(ctx context.Context, site *sites.Site, term Term, by string) (Active, error) {
	h, err := a.historyOf(ctx, site, term.Event, term.Dates)
	if err != nil {
		return Active{}, err
	}
	active := Active{Dates: h.resolve(term.Dates), Users: new(bitmap.Bitmap), Series: []Bucket{}}
	buckets := []calendar.Dates{active.Dates}
	if by != "" {
		if buckets, err = active.Split(calendar.Unit(by)); err != nil {
			return Active{}, err
		}
	}
	erased, err := a.whole(ctx, sites.ErasingKey(site.ID))
	if err != nil {
		return Active{}, err
	}
	find := h.onAnyDay
	if term.Every {
		find = h.onEveryDay
	}
	for i, dates := range buckets {
		users, err := find(ctx, dates)
		if err != nil {
			return Active{}, err
		}
		users.Remove(erased)
		if by != "" {
			active.Series = append(active.Series, Bucket{dates.From, users.Count()})
		}
		switch {
		case i == 0:
			active.Users = users
		case term.Every:
			active.Users = bitmap.And(active.Users, users)
		default:
			active.Users.Merge(users)
		}
	}
	return active, nil
}

// Everyone returns all who have ever done an event on a site, and were not erased.
func (a *Activity) Everyone(ctx context.Context, site *sites.Site) (*bitmap.Bitmap, error) {
	users, err := a.whole(ctx, sites.UsersKey(site.ID))
	if err != nil {
		return nil, err
	}
	return users, store.WalkBitmap(ctx, a.store, sites.ErasingKey(site.ID), func(erased *bitmap.Bitmap) { users.Remove(erased) })
}

// Page lists up to limit users whose bits come after the given one, which is -1 at the start.
// Next is where the following page goes on, or -1 at the end.
func (a *Activity) Page(ctx context.Context, site *sites.Site, users *bitmap.Bitmap, after int64, limit int) (ids []string, next int64, err error) {
	var offsets []uint32
	next = -1
	if last, _ := users.Max(); after < int64(last) {
		for offset := range users.From(uint32(after + 1)) {
			if len(offsets) == limit {
				next = int64(offsets[limit-1])
				break
			}
			offsets = append(offsets, offset)
		}
	}
	ids, err = a.Users(ctx, site, offsets)
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" }), next, err
}
