package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
)

const (
	defaultEvent = "check-in"
	// maxUnclaimed is as many check-ins as the backlog can hold.
	maxUnclaimed = 10_000
)

var errNoSite = errors.New("check-ins need Config.Site and Config.Token")

// checkIn is a call of CheckIn, Undo or Claim that is waiting.
type checkIn struct {
	settled, first bool
	refusal        error
}

// CheckIn records a user's event for today in the site's time zone, and says whether it was the
// day's first. An empty event is "check-in".
//
// A call that gives up waiting leaves the check-in queued. If that turns out first, a later call
// for the same user and event says so.
func (c *Client) CheckIn(ctx context.Context, user, event string) (first bool, err error) {
	return c.setUserBit(ctx, user, event, true)
}

// Undo takes back today's check-in, after which another can be first.
func (c *Client) Undo(ctx context.Context, user, event string) error {
	_, err := c.setUserBit(ctx, user, event, false)
	return err
}

func (c *Client) setUserBit(ctx context.Context, user, event string, done bool) (first bool, err error) {
	switch {
	case c.config.Site == "" || c.config.Token == "":
		return false, errNoSite
	case strings.Contains(event, ":"):
		// The key would name another user.
		return false, &Error{Code: wire.CodeMalformed, Message: fmt.Sprintf("event %.40q must have no colon", event)}
	}
	key := wire.UserKey(c.config.Site, cmp.Or(event, defaultEvent), user)

	c.mu.Lock()
	defer c.mu.Unlock()
	if first, err = c.awaitFirst(ctx, func() (uint64, error) { return c.replica.CheckIn(now(), key, done) }); err != nil {
		return false, err
	}
	first = first || c.unclaimed[key]
	delete(c.unclaimed, key)
	return first, nil
}

// awaitFirst has seal make a batch once there is room, and returns whether its ack says first. The caller holds mu.
func (c *Client) awaitFirst(ctx context.Context, seal func() (sequence uint64, err error)) (first bool, err error) {
	if err := c.await(ctx, func() bool { return c.failure == nil && !c.replica.Full() }); err != nil {
		return false, err
	}
	sequence, err := seal()
	if err != nil {
		return false, err
	}
	waiting := &checkIn{}
	c.checkIns[sequence] = waiting
	defer delete(c.checkIns, sequence)
	c.nudge()
	if err := cmp.Or(c.await(ctx, func() bool { return waiting.settled }), waiting.refusal); err != nil {
		return false, err
	}
	return waiting.first, nil
}

// answerCheckIn notes what an event says of a check-in, and returns whether a call waits for it.
func (c *Client) answerCheckIn(event replica.Event) bool {
	waiting := c.checkIns[event.Sequence]
	if waiting == nil {
		if event.Kind == replica.First && strings.HasPrefix(event.Key, wire.SitePrefix(c.config.Site)) && len(c.unclaimed) < maxUnclaimed {
			c.unclaimed[event.Key] = true
		}
		return false
	}
	switch event.Kind {
	case replica.First:
		waiting.first = true
	case replica.Refused:
		waiting.refusal = named(event)
	case replica.Settled:
		waiting.settled = true
	}
	return true
}

// Backfill records an event for up to 100,000 users on the date that day has in its own location,
// and returns how many were new there. It is one HTTP request, and safe to repeat.
func (c *Client) Backfill(ctx context.Context, event string, day time.Time, users ...string) (added int, err error) {
	if c.config.Site == "" || c.config.Token == "" {
		return 0, errNoSite
	}
	body, err := json.Marshal(map[string]any{
		"event": cmp.Or(event, defaultEvent),
		"days":  []map[string]any{{"date": day.Format(time.DateOnly), "users": append([]string{}, users...)}},
	})
	if err != nil {
		return 0, err
	}
	body, err = c.exchange(ctx, http.MethodPost, c.base.JoinPath("v1", "sites", c.config.Site, "activity"), bytes.NewReader(body), wire.MaxMessage)
	if err != nil {
		return 0, err
	}
	var answer struct{ Added int }
	err = json.Unmarshal(body, &answer)
	return answer.Added, err
}
