package client_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/client"
)

// serveSite picks a time zone where it is about noon, so that no test meets midnight.
func serveSite(t *testing.T) (config client.Config, today time.Time) {
	config = serve(t)
	config.Site = "app"
	zone := []string{"Etc/GMT-12", "Etc/GMT-6", "Etc/GMT", "Etc/GMT+6"}[time.Now().UTC().Hour()/6]
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, config.Server+"/v1/sites/app",
		strings.NewReader(`{"origins": ["https://app.example"], "timezone": "`+zone+`"}`))
	check(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	check(t, response.Body.Close())
	if response.StatusCode/100 != 2 {
		t.Fatalf("creating the site: %s", response.Status)
	}
	location, err := time.LoadLocation(zone)
	check(t, err)
	return config, time.Now().In(location)
}

func expectFirst(t *testing.T, c *client.Client, user, event string, want bool) {
	t.Helper()
	if first, err := c.CheckIn(t.Context(), user, event); err != nil || first != want {
		t.Errorf("%s's %q: first is %v (%v), want %v", user, event, first, err, want)
	}
}

func TestOneOfRacingCheckInsIsFirst(t *testing.T) {
	t.Parallel()
	config, _ := serveSite(t)
	clients := []*client.Client{dial(t, config), dial(t, config)}
	var firsts atomic.Int32
	var running sync.WaitGroup
	for i := range 20 {
		running.Go(func() {
			first, err := clients[i%2].CheckIn(t.Context(), "org:7", "")
			if err != nil {
				t.Error(err)
			}
			if first {
				firsts.Add(1)
			}
		})
	}
	running.Wait()
	if firsts.Load() != 1 {
		t.Errorf("%d were first", firsts.Load())
	}
	expectFirst(t, clients[0], "org:7", "lesson", true)
	check(t, clients[0].Undo(t.Context(), "org:7", "check-in"))
	expectFirst(t, clients[1], "org:7", "", true)
}

func TestRetryHearsOfAnAbandonedFirst(t *testing.T) {
	t.Parallel()
	config, _ := serveSite(t)
	c := dial(t, config)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	// On a busy machine the ack can come before the call notices its context.
	first, err := c.CheckIn(ended, "7", "")
	if !first && !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	expectFirst(t, c, "7", "", !first)
	expectFirst(t, c, "7", "", false)
}

func TestBackfillCountsNewUsersOnItsDate(t *testing.T) {
	t.Parallel()
	config, today := serveSite(t)
	c := dial(t, config)
	for _, step := range []struct {
		day   time.Time
		users []string
		added int
	}{
		{today.AddDate(0, 0, -1), []string{"1", "2"}, 2},
		{today.AddDate(0, 0, -1), []string{"2", "3"}, 1},
		{today, []string{"3"}, 1},
	} {
		if added, err := c.Backfill(t.Context(), "", step.day, step.users...); err != nil || added != step.added {
			t.Errorf("%v: added %d (%v), want %d", step.users, added, err, step.added)
		}
	}
	expectFirst(t, c, "2", "", true)
	expectFirst(t, c, "3", "", false)
	_, err := c.Backfill(t.Context(), "", today.AddDate(1, 0, 0), "1")
	expectCode(t, err, wire.CodeOutOfRange)
}

func TestBadCheckInsFailOnlyTheirCall(t *testing.T) {
	t.Parallel()
	config, _ := serveSite(t)
	c := dial(t, config)
	_, err := c.CheckIn(t.Context(), "7", "a:b")
	expectCode(t, err, wire.CodeMalformed)
	_, err = c.CheckIn(t.Context(), "7\n", "")
	expectCode(t, err, wire.CodeMalformed)
	check(t, c.Flush(t.Context()))

	config.Site = ""
	if _, err := dial(t, config).CheckIn(t.Context(), "7", ""); err == nil || !strings.Contains(err.Error(), "Config.Site") {
		t.Errorf("with no site: %v", err)
	}
}
