package users

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

const maxRequestID = 256

// CheckIn says that one user did an event.
type CheckIn struct {
	User, Event string
	// Day is empty for today.
	Day string
	// RequestID, if any, makes a repeat change nothing and get the same answer.
	RequestID string
	ByUser    bool
}

// mark makes each request a writer of one batch. Two users, events or given days may share a
// request id, and a user cannot use up those of the backend. Once its event is deleted, a request is new again.
func (a *Activity) mark(ctx context.Context, site string, c CheckIn) (*store.Mark, error) {
	if c.RequestID == "" {
		return nil, nil
	}
	span, err := a.spansOf(site).Get(ctx, c.Event)
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t%s", c.User, c.Event, c.Day, c.RequestID, c.ByUser, span.Value.Generation))
	mark := &store.Mark{Scope: "check-in/" + site, Sequence: 1}
	copy(mark.Writer[:], digest[:])
	return mark, err
}

// CheckIn records a check-in that arrived today, and tells whether it was the first of its day.
func (a *Activity) CheckIn(ctx context.Context, site *sites.Site, c CheckIn, today string) (first bool, day string, err error) {
	if len(c.RequestID) > maxRequestID {
		return false, "", fault.New(wire.CodeTooLarge, "a request id may be at most %d bytes", maxRequestID)
	}
	day = c.Day
	if day == "" {
		day = today
	}
	changes, err := a.Changes(ctx, site, Act{Event: c.Event, Day: day, Users: []string{c.User}, ByUser: c.ByUser})
	if err != nil {
		return false, "", err
	}
	mark, err := a.mark(ctx, site.ID, c)
	if err != nil {
		return false, "", err
	}
	// The mark keeps the memo, so a retry after midnight still names the day that was won.
	changes[0].Memo = new(calendar.Number(day))
	receipts, err := a.apply(ctx, store.Batch{Changes: changes, Mark: mark})
	switch {
	case err != nil:
		return false, "", err
	case len(receipts[0].Memos) > 0:
		return true, calendar.Numbered(receipts[0].Memos[0]), nil
	case receipts[0].Status == store.Repeated && c.Day == "":
		offset, _ := changes[0].Bits.Max()
		day, err = a.latestDay(ctx, site, c.Event, offset, today)
	}
	return false, day, err
}

// latestDay is the last on which a bit was set, as far back as a mark is remembered, or else today.
func (a *Activity) latestDay(ctx context.Context, site *sites.Site, event string, offset uint32, today string) (string, error) {
	recent := Span{Name: event, First: calendar.AddDays(today, -wire.MaxAgeMillis/1000/calendar.DaySeconds-1), Last: today}
	days, err := history{a, site.ID, recent}.daysWith(ctx, offset, calendar.Dates{})
	if len(days) == 0 {
		return today, err
	}
	return days[len(days)-1], err
}

// Undo takes a check-in back, and tells whether there was one.
func (a *Activity) Undo(ctx context.Context, site *sites.Site, user, event, day string) (existed bool, err error) {
	changes, err := a.Changes(ctx, site, Act{Event: event, Day: day, Users: []string{user}, Undo: true})
	if len(changes) == 0 {
		return false, err
	}
	receipts, err := a.apply(ctx, store.Batch{Changes: changes})
	return err == nil && receipts[0].Results[0].Changed, err
}

// apply turns a refusal into an error. There is one only if a key was given another type.
func (a *Activity) apply(ctx context.Context, batches ...store.Batch) ([]store.Receipt, error) {
	receipts, err := a.store.Apply(ctx, batches...)
	for _, receipt := range receipts {
		if refusal := receipt.Err(); refusal != nil {
			return nil, refusal
		}
	}
	return receipts, err
}
