package users

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// MaxCohorts bounds both sides of a retention table. It is three years of days.
const MaxCohorts = 1100

// RetentionQuery asks for a cohort for each whole period that its dates touch.
type RetentionQuery struct {
	Event string
	calendar.Dates
	// Period is "day", "week" or "month".
	Period string
	// Periods is how far to follow each cohort. With 0, each is followed to the end of the dates.
	Periods int
}

// Cohort is the users who did an event for the first time in one period.
type Cohort struct {
	Start string `json:"start"`
	Size  uint64 `json:"size"`
	// Returned is how many of them did it in the next period, in the one after that, and so on.
	Returned []uint64 `json:"returned"`
}

// periods returns the periods to read, of which the first few have cohorts. None starts after latest.
func (q RetentionQuery) periods(latest string) (periods []calendar.Dates, cohorts int, err error) {
	unit := calendar.Unit(q.Period)
	if err := unit.Check("period"); err != nil || q.From == "" || q.To == "" || q.From > latest {
		return nil, 0, err
	}
	for period := unit.Around(q.From); period.From <= latest; period = unit.Around(calendar.AddDays(period.To, 1)) {
		if period.From <= q.To {
			cohorts++
		} else if len(periods) >= cohorts+q.Periods {
			break
		}
		if cohorts > MaxCohorts {
			return nil, 0, fault.New(wire.CodeTooLarge, "a table may have at most %d cohorts; ask for fewer dates or longer periods", MaxCohorts)
		}
		periods = append(periods, period)
	}
	return periods, cohorts, nil
}

// Retention reads each day once. No user is in two cohorts, so the memory that it takes follows
// the number of users and not that of periods.
func (a *Activity) Retention(ctx context.Context, site *sites.Site, query RetentionQuery, now time.Time) ([]Cohort, error) {
	h, err := a.historyOf(ctx, site, query.Event, query.Dates)
	if err != nil {
		return nil, err
	}
	latest := h.Last
	if query.To != "" {
		latest = max(latest, min(query.To, site.DayOf(now)))
	}
	query.Dates = h.resolve(query.Dates)
	periods, count, err := query.periods(latest)
	if len(periods) == 0 {
		return []Cohort{}, err
	}
	seen, err := h.seenBefore(ctx, periods[0].From)
	if err != nil {
		return nil, err
	}
	cohorts, members := make([]Cohort, 0, count), make([]*bitmap.Bitmap, 0, count)
	oldest := 0
	for i, period := range periods {
		if query.Periods > 0 && i-oldest > query.Periods {
			members[oldest] = nil
			oldest++
		}
		if err := h.viewPeriod(ctx, period, func(active *bitmap.Bitmap) {
			var counting sync.WaitGroup
			counting.Go(func() { countReturns(cohorts[oldest:], members[oldest:], active) })
			defer counting.Wait()
			if i < count {
				newcomers := bitmap.AndNot(active, seen)
				seen.Merge(newcomers)
				counting.Wait()
				cohorts, members = append(cohorts, Cohort{period.From, newcomers.Count(), []uint64{}}), append(members, newcomers)
			}
		}); err != nil {
			return nil, err
		}
	}
	return cohorts, nil
}

// viewPeriod shows use those who were active in a period. A single day is lent, not copied.
func (h history) viewPeriod(ctx context.Context, period calendar.Dates, use func(*bitmap.Bitmap)) error {
	if days := h.days(period); len(days) == 1 {
		return h.view(ctx, days[0], use)
	}
	active, err := h.onAnyDay(ctx, period)
	if err == nil {
		use(active)
	}
	return err
}

// countReturns shares the cohorts out among a few cores.
func countReturns(cohorts []Cohort, members []*bitmap.Bitmap, active *bitmap.Bitmap) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(members)); i = next.Add(1) - 1 {
			cohorts[i].Returned = append(cohorts[i].Returned, bitmap.AndCount(members[i], active))
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 4, len(members)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

// seenBefore returns those who can join no cohort from a day on: earlier users, and erased ones.
func (h history) seenBefore(ctx context.Context, day string) (*bitmap.Bitmap, error) {
	seen, err := h.onAnyDay(ctx, calendar.Dates{To: calendar.AddDays(max(day, calendar.FirstDay), -1)})
	if err != nil {
		return nil, err
	}
	return seen, store.WalkBitmap(ctx, h.store, sites.ErasingKey(h.site), func(erased *bitmap.Bitmap) { seen.Merge(erased) })
}
