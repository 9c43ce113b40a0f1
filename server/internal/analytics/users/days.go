package users

import (
	"cmp"
	"context"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// keysAtOnce bounds the keys that one call to the store reads or changes.
const keysAtOnce = 512

// history is the daily bitmaps of one event.
type history struct {
	*Activity
	site string
	Span
}

func (a *Activity) historyOf(ctx context.Context, site *sites.Site, event string, dates calendar.Dates) (history, error) {
	if err := cmp.Or(CheckEvent(event), dates.Check()); err != nil {
		return history{}, err
	}
	row, err := a.spansOf(site.ID).Get(ctx, event)
	span := row.Value
	h := history{a, site.ID, span}
	if err != nil || span.First == "" {
		return h, err
	}
	// The span never narrows, so a stray date that was undone would stretch every open range.
	first, last := calendar.Number(span.First), calendar.Number(span.Last)
	if first, err = h.nearestActive(ctx, first, last, 1); err == nil {
		last, err = h.nearestActive(ctx, last, first, -1)
	}
	h.First, h.Last = calendar.Numbered(first), calendar.Numbered(last)
	return h, err
}

// nearestActive steps from one day towards another, until it finds anyone.
func (h history) nearestActive(ctx context.Context, from, to, step int) (int, error) {
	for count := 1; from != to; count = min(8*count, keysAtOnce) {
		keys := make([]string, min(count, (to-from)*step))
		for i := range keys {
			keys[i] = sites.ActiveKey(h.site, h.Name, calendar.Numbered(from+i*step))
		}
		infos, err := h.store.Stat(ctx, keys...)
		if at := slices.IndexFunc(infos, func(info store.Info) bool { return info.Count > 0 }); at >= 0 || err != nil {
			return from + at*step, err
		}
		from += len(keys) * step
	}
	return to, nil
}

// resolve closes open ends at the event's first and last day, if it has any.
func (h history) resolve(dates calendar.Dates) calendar.Dates {
	if dates.From == "" {
		dates.From = min(h.First, cmp.Or(dates.To, h.First))
	}
	if dates.To == "" && h.Last != "" {
		dates.To = max(h.Last, dates.From)
	}
	return dates
}

// days returns those among the dates that may have anyone.
func (h history) days(dates calendar.Dates) (days []string) {
	if h.First == "" {
		return nil
	}
	last := calendar.Number(min(h.Last, cmp.Or(dates.To, h.Last)))
	for number := calendar.Number(max(h.First, dates.From)); number <= last; number++ {
		days = append(days, calendar.Numbered(number))
	}
	return days
}

func (h history) view(ctx context.Context, day string, use func(*bitmap.Bitmap)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	active, err := h.whole(ctx, sites.ActiveKey(h.site, h.Name, day))
	if err == nil {
		use(active)
	}
	return err
}

func (a *Activity) whole(ctx context.Context, key string) (*bitmap.Bitmap, error) {
	bits := new(bitmap.Bitmap)
	return bits, store.WalkBitmap(ctx, a.store, key, func(part *bitmap.Bitmap) { bits.Merge(part) })
}

// onAnyDay returns those who did the event at least once among the dates.
func (h history) onAnyDay(ctx context.Context, dates calendar.Dates) (*bitmap.Bitmap, error) {
	users := new(bitmap.Bitmap)
	for _, day := range h.days(dates) {
		if err := h.view(ctx, day, func(active *bitmap.Bitmap) { users.Merge(active) }); err != nil {
			return nil, err
		}
	}
	return users, nil
}

// onEveryDay returns those who did the event on each of the dates.
func (h history) onEveryDay(ctx context.Context, dates calendar.Dates) (*bitmap.Bitmap, error) {
	users := new(bitmap.Bitmap)
	dates = h.resolve(dates)
	if dates.From < h.First || dates.To > h.Last {
		return users, nil
	}
	for i, day := range h.days(dates) {
		err := h.view(ctx, day, func(active *bitmap.Bitmap) {
			if i == 0 {
				users = active.Clone()
			} else {
				users = bitmap.And(users, active)
			}
		})
		if err != nil || users.Count() == 0 {
			return users, err
		}
	}
	return users, nil
}

// daysWith returns the days among the dates on which a bit is set.
func (h history) daysWith(ctx context.Context, offset uint32, dates calendar.Dates) (found []string, err error) {
	for days := range slices.Chunk(h.days(dates), keysAtOnce) {
		keys := make([]string, len(days))
		for i, day := range days {
			keys[i] = sites.ActiveKey(h.site, h.Name, day)
		}
		set, err := h.store.Bits(ctx, offset, keys...)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for i, day := range days {
			if set[i] {
				found = append(found, day)
			}
		}
	}
	return found, nil
}
