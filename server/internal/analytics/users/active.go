package users

import (
	"context"
	"sync/atomic"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/sites"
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
	Users  *Selection
	Series []Bucket
}

// Bucket is a day, an ISO week or a month, cut to the term's dates.
type Bucket struct {
	Start string `json:"start"`
	Count uint64 `json:"count"`
}

// Active finds a term's users. If by is "day", "week" or "month", it also counts each such bucket.
// The caller must close the Users.
func (a *Activity) Active(ctx context.Context, site *sites.Site, term Term, by string) (Active, error) {
	h, err := a.historyOf(ctx, site, term.Event, term.Dates)
	if err != nil {
		return Active{}, err
	}
	active := Active{Dates: h.resolve(term.Dates), Series: []Bucket{}}
	buckets := []calendar.Dates{active.Dates}
	if by != "" {
		if buckets, err = active.Split(calendar.Unit(by)); err != nil {
			return Active{}, err
		}
	}
	keys, filters, counts := keysOf(site.ID), make([]filter, len(buckets)), make([]atomic.Uint64, len(buckets))
	for i, dates := range buckets {
		find := h.filter(&keys, dates, term.Every)
		filters[i] = func(r *chunkReader) *bitmap.Bitmap {
			users := find(r)
			counts[i].Add(bitmap.AndNotCount(users, r.erased))
			return users
		}
	}
	combine := anyOf
	if term.Every {
		combine = allOf
	}
	if active.Users, err = a.selectUsers(ctx, site, keys, combine(filters)); err != nil {
		return Active{}, err
	}
	// Each chunk has been through the filters exactly once, until the first page is asked for.
	for i := 0; by != "" && i < len(buckets); i++ {
		active.Series = append(active.Series, Bucket{buckets[i].From, counts[i].Load()})
	}
	return active, nil
}

// Everyone selects all who have ever done an event on a site, and were not erased.
func (a *Activity) Everyone(ctx context.Context, site *sites.Site) (*Selection, error) {
	keys := keysOf(site.ID)
	everyone := keys.add(sites.UsersKey(site.ID))
	return a.selectUsers(ctx, site, keys, func(r *chunkReader) *bitmap.Bitmap { return r.inAny(everyone) })
}
