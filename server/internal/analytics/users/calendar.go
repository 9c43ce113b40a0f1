package users

import (
	"context"
	"time"

	"github.com/headcount/headcount/server/internal/analytics/pageviews"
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

// Did tells whether a user did an event on a day.
func (a *Activity) Did(ctx context.Context, site *sites.Site, user, event, day string) (bool, error) {
	days, err := a.daysOf(ctx, site, user, event, pageviews.Dates{From: day, To: day})
	return len(days) > 0, err
}

func (a *Activity) daysOf(ctx context.Context, site *sites.Site, user, event string, dates pageviews.Dates) ([]string, error) {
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
func (a *Activity) Calendar(ctx context.Context, site *sites.Site, user, event string, dates pageviews.Dates, now time.Time) (Calendar, error) {
	calendar := Calendar{User: user, Days: []string{}, Today: DayOf(site, now)}
	if err := dates.Check(); err != nil {
		return calendar, err
	}
	days, err := a.daysOf(ctx, site, user, event, pageviews.Dates{})
	today, previous, streak := numberOf(calendar.Today), 0, 0
	for _, day := range days {
		number := numberOf(day)
		if number != previous+1 {
			streak = 0
		}
		previous, streak = number, streak+1
		calendar.LongestStreak = max(calendar.LongestStreak, streak)
		if number == today || number == today-1 {
			calendar.CurrentStreak = streak
		}
		if day >= dates.From && (dates.To == "" || day <= dates.To) {
			calendar.Days = append(calendar.Days, day)
		}
	}
	return calendar, err
}
