package pageviews

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/store"
)

// removedDaysOf is the period that holds the removed days of a month while its later days are kept.
func removedDaysOf(month string) string { return month + "-00" }

// activePeriod is a period with views or events.
type activePeriod struct {
	period string
	hits   int64
}

// periodIndex tells, from a site's own counters, which periods have anything in them. It serves one
// report or one edit.
type periodIndex struct {
	store    store.Keys
	site     string
	hits     int64
	months   []activePeriod
	days     map[string][]activePeriod
	keptFrom string
}

// periodIndexOf knows only the months that the dates touch.
func (t *Traffic) periodIndexOf(ctx context.Context, site string, dates calendar.Dates) (*periodIndex, error) {
	if err := dates.Check(); err != nil {
		return nil, err
	}
	state, err := t.states.Get(ctx, site)
	if err != nil {
		return nil, err
	}
	c := &periodIndex{store: t.store, site: site, days: map[string][]activePeriod{}, keptFrom: state.Value.KeptFrom}
	var periods []string
	for year, last := calendar.FirstYear, time.Now().Year()+1; year <= last; year++ {
		for number := 1; number <= 12; number++ {
			if month := fmt.Sprintf("%d-%02d", year, number); month+"-31" >= dates.From && (dates.To == "" || month <= dates.To) {
				periods = append(periods, month)
			}
		}
	}
	if c.months, err = c.activeAmong(ctx, append(periods, allTime)); err != nil {
		return nil, err
	}
	if last := len(c.months) - 1; last >= 0 && c.months[last].period == allTime {
		c.hits, c.months = c.months[last].hits, c.months[:last]
	}
	return c, nil
}

func (c *periodIndex) activeAmong(ctx context.Context, periods []string) (active []activePeriod, err error) {
	prefixes := []string{siteKey(c.site, views, ""), siteKey(c.site, anyEvent, "")}
	counts, err := c.store.CountEach(ctx, store.Grid{Type: store.Counter, Prefixes: prefixes, Names: periods})
	for i, count := range counts {
		if count > 0 {
			active = append(active, activePeriod{periods[i], count})
		}
	}
	return active, err
}

// daysOf returns a month's active days. The period that holds its removed days comes first, if it is active.
func (c *periodIndex) daysOf(ctx context.Context, month string) (days []activePeriod, err error) {
	days, known := c.days[month]
	if !known {
		periods := make([]string, 32)
		for day := range periods {
			periods[day] = fmt.Sprintf("%s-%02d", month, day)
		}
		days, err = c.activeAmong(ctx, periods)
		c.days[month] = days
	}
	return days, err
}

// cover returns the fewest periods that hold just the hits of some dates. They are incomplete if
// the dates need single days that are gone.
func (c *periodIndex) cover(ctx context.Context, dates calendar.Dates) (periods []string, incomplete bool, err error) {
	if dates.IsAllTime() {
		return []string{allTime}, false, nil
	}
	var covered int64
	for _, month := range c.months {
		if month.period+"-31" < dates.From || dates.To != "" && month.period > dates.To {
			continue
		}
		whole := calendar.Month(month.period)
		hits, days := month.hits, []string(nil)
		if !dates.Contains(whole.From) || !dates.Contains(whole.To) {
			active, err := c.daysOf(ctx, month.period)
			if err != nil {
				return nil, false, err
			}
			hits = 0
			for _, day := range active {
				if c.holds(dates, day.period) {
					hits, days = hits+day.hits, append(days, day.period)
				}
			}
		}
		covered += hits
		if hits == month.hits {
			periods = append(periods, month.period)
		} else {
			periods = append(periods, days...)
			incomplete = incomplete || max(dates.From, whole.From) < c.keptFrom && !c.holds(dates, removedDaysOf(month.period))
		}
	}
	if covered == c.hits && len(periods) > 1 {
		periods = []string{allTime}
	}
	return periods, incomplete, nil
}

// holds reports whether some dates hold a day, or all the days that a month's removedDaysOf stands for.
func (c *periodIndex) holds(dates calendar.Dates, period string) bool {
	month := calendar.MonthOf(period)
	if period != removedDaysOf(month) {
		return dates.Contains(period)
	}
	return strings.HasPrefix(c.keptFrom, month) && dates.Contains(calendar.Month(month).From) && dates.Contains(calendar.AddDays(c.keptFrom, -1))
}

// resolve closes open ends at the first and the last active day, or month where the days are gone.
func (c *periodIndex) resolve(ctx context.Context, dates calendar.Dates) (calendar.Dates, error) {
	if len(c.months) == 0 {
		return dates, nil
	}
	if dates.From == "" {
		month := c.months[0].period
		days, err := c.daysOf(ctx, month)
		if err != nil {
			return dates, err
		}
		dates.From = calendar.Month(month).From
		if len(days) > 0 {
			dates.From = max(dates.From, days[0].period)
		}
		if dates.To != "" {
			dates.From = min(dates.From, dates.To)
		}
	}
	if dates.To == "" {
		month := c.months[len(c.months)-1].period
		days, err := c.daysOf(ctx, month)
		if err != nil {
			return dates, err
		}
		dates.To = calendar.Month(month).To
		if len(days) > 0 && days[len(days)-1].period != removedDaysOf(month) {
			dates.To = days[len(days)-1].period
		} else if calendar.MonthOf(dates.To) <= c.keptFrom {
			dates.To = min(dates.To, calendar.AddDays(c.keptFrom, -1))
		}
		dates.To = max(dates.From, dates.To)
	}
	return dates, nil
}

// everyPeriod returns all the periods that may have keys.
func (c *periodIndex) everyPeriod(ctx context.Context) (periods []string, err error) {
	for _, month := range c.months {
		days, err := c.daysOf(ctx, month.period)
		if err != nil {
			return nil, err
		}
		periods = append(append(periods, month.period), namesOf(days)...)
	}
	return append(periods, allTime), nil
}

func namesOf(active []activePeriod) []string {
	periods := make([]string, len(active))
	for i := range active {
		periods[i] = active[i].period
	}
	return periods
}
