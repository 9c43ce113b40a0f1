package users

import (
	"context"
	"time"

	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/sites"
)

// Calendar is the days on which a user did an event. The streaks are over all history.
type Calendar struct {
	User string   `json:"user"`
	Days []string `json:"days"`
	// CurrentStreak ends today or, until the user comes today, yesterday.
	CurrentStreak int    `json:"current_streak"`
	LongestStreak int    `json:"longest_streak"`
	Today         string `json:"today"`
}

// Knows tells whether a user has ever done an event on the site, and was not erased since.
func (a *Activity) Knows(ctx context.Context, site *sites.Site, user string) (bool, error) {
	offset, known, err := a.Offset(ctx, site, user)
	if !known || !site.HasIntegerIDs() {
		return known, err
	}
	set, err := a.store.Bits(ctx, offset, sites.UsersKey(site.ID))
	return err == nil && set[0], err
}

// Did tells whether a user did an event on a day.
func (a *Activity) Did(ctx context.Context, site *sites.Site, user, event, day string) (bool, error) {
	days, err := a.daysOf(ctx, site, user, event, calendar.Dates{From: day, To: day})
	return len(days) > 0, err
}

func (a *Activity) daysOf(ctx context.Context, site *sites.Site, user, event string, dates calendar.Dates) ([]string, error) {
	h, err := a.historyOf(ctx, site, event, dates)
	if err != nil {
		return nil, err
	}
	offset, known, err := a.Offset(ctx, site, user)
	if !known {
		return nil, err
	}
	return h.daysWith(ctx, offset, dates)
}

// Calendar returns a user's days among some dates, and their streaks as of now.
func (a *Activity) Calendar(ctx context.Context, site *sites.Site, user, event string, dates calendar.Dates, now time.Time) (Calendar, error) {
	found := Calendar{User: user, Days: []string{}, Today: site.DayOf(now)}
	if err := dates.Check(); err != nil {
		return found, err
	}
	days, err := a.daysOf(ctx, site, user, event, calendar.Dates{})
	today, previous, streak := calendar.Number(found.Today), 0, 0
	for _, day := range days {
		number := calendar.Number(day)
		if number != previous+1 {
			streak = 0
		}
		previous, streak = number, streak+1
		found.LongestStreak = max(found.LongestStreak, streak)
		if number == today || number == today-1 {
			found.CurrentStreak = streak
		}
		if dates.Contains(day) {
			found.Days = append(found.Days, day)
		}
	}
	return found, err
}
