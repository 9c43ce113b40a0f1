package users

import (
	"context"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// DefaultEvent is the event of a plain check-in.
const DefaultEvent = "check-in"

const (
	maxEventSize = 64
	maxEvents    = 1000
	// Users can make up names only this far, which leaves the rest to the site's backend.
	maxEventsOfUsers = 100
	maxCachedSpans   = 10_000
)

// CheckEvent refuses a name that an event cannot have.
func CheckEvent(event string) error {
	if event == "" || len(event) > maxEventSize || !utf8.ValidString(event) || strings.ContainsFunc(event, func(r rune) bool { return r == ':' || unicode.IsControl(r) }) {
		return fault.New(wire.CodeMalformed, "event %.40q must be 1 to %d bytes of text, with no colon or control character", event, maxEventSize)
	}
	return nil
}

// Span is an event with the first and the last day that may have anyone. It only ever widens, and
// does so before the bits are set.
type Span struct {
	Name  string `json:"name"`
	First string `json:"first"`
	Last  string `json:"last"`
}

var spanFormat = store.JSON[Span](1)

// spansOf has a site's events by name. One that never happened has the zero Span.
func (a *Activity) spansOf(site string) store.Table[Span] {
	return store.NewTable(a.store, "event/"+site+"/", spanFormat)
}

// Events lists a site's events by name.
func (a *Activity) Events(ctx context.Context, site *sites.Site) ([]Span, error) {
	return a.spansOf(site.ID).Values(ctx)
}

// widen makes an event's span hold a day.
func (a *Activity) widen(ctx context.Context, site *sites.Site, event, day string, limit int) error {
	name := site.ID + "/" + event
	if a.spans.holds(name, day) {
		return nil
	}
	span, err := a.spansOf(site.ID).Update(ctx, event, func(row store.Row[Span]) (Span, error) {
		if err := sites.ConfirmUserIDs(ctx, a.store, site); err != nil {
			return Span{}, err
		}
		if !row.Exists() {
			return Span{event, day, day}, a.admitEvent(ctx, site, limit)
		}
		return Span{event, min(row.Value.First, day), max(row.Value.Last, day)}, nil
	})
	if err == nil {
		a.spans.put(name, span)
	}
	return err
}

// admitEvent lets racing additions pass the limit by a few.
func (a *Activity) admitEvent(ctx context.Context, site *sites.Site, limit int) error {
	events, err := a.Events(ctx, site)
	if err != nil {
		return err
	} else if len(events) >= limit {
		return fault.New(wire.CodeOverQuota, "site %q has %d events, and this caller may add no more", site.ID, len(events))
	}
	// Integer ids need no counter, but its row is what keeps the site's kind of id from changing.
	_, err = a.store.Swap(ctx, sites.UserCounters(a.store).Insert(site.ID, 0))
	return err
}

type spanCache struct {
	mutex sync.Mutex
	spans map[string]Span
}

func (c *spanCache) holds(name, day string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.spans[name].First <= day && day <= c.spans[name].Last
}

func (c *spanCache) put(name string, span Span) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.spans == nil || len(c.spans) >= maxCachedSpans {
		c.spans = map[string]Span{}
	}
	c.spans[name] = span
}
