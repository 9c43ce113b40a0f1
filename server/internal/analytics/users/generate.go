package users

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/sites"
)

const (
	generatedDays = 180
	// No more users join in a day than this, which keeps the numbers of different days apart.
	generatedPerDay = 40
)

// generatedEvents have the share of active users who do them.
var generatedEvents = []struct {
	name  string
	share float64
}{{"comment", 0.25}, {"purchase", 0.06}, {DefaultEvent, 1}}

// generate gives a site the generated users and events that it lacks, up to today. The default
// event goes in last, so its span tells how far that has got.
func (a *Activity) generate(ctx context.Context, site *sites.Site, now time.Time) error {
	row, err := a.spansOf(site.ID).Get(ctx, DefaultEvent)
	span := row.Value
	today := calendar.Number(site.DayOf(now))
	start, from := today-generatedDays, today-generatedDays
	if span.First != "" {
		start, from = calendar.Number(span.First), max(from, calendar.Number(span.Last)+1)
	}
	for i := 0; i < len(generatedEvents) && err == nil; i++ {
		usersByDay := map[string][]string{}
		for day := from; day <= today; day++ {
			usersByDay[calendar.Numbered(day)] = generatedUsers(start, day, generatedEvents[i].share)
		}
		_, err = a.Backfill(ctx, site, generatedEvents[i].name, usersByDay)
	}
	return err
}

// generatedUsers always gives the same users for a day: most soon drift away, and a few seldom miss one.
func generatedUsers(start, day int, share float64) (users []string) {
	daily := rand.New(rand.NewPCG(uint64(day), 1))
	for joined := max(start, day-generatedDays); joined <= day; joined++ {
		cohort := rand.New(rand.NewPCG(uint64(joined), 2))
		for i := range generatedPerDay/2 + cohort.IntN(generatedPerDay/2) {
			loyalty := math.Pow(cohort.Float64(), 12)
			if i == 0 {
				loyalty = 0.93
			}
			chance := loyalty + 0.5*(1-loyalty)/math.Pow(float64(day-joined), 0.8)
			if comes, does := daily.Float64(), daily.Float64(); comes < chance && does < share {
				users = append(users, strconv.Itoa((joined-start)*generatedPerDay+i+1))
			}
		}
	}
	return users
}
