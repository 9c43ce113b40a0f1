package users

import (
	"context"
	"encoding/json"
	"fmt"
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
	spanVersion  = 1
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

type spanRecord struct {
	Version int `json:"version"`
	Span
}

func spanPrefix(site string) string { return "event/" + site + "/" }

func parseSpan(value []byte) (Span, error) {
	var stored spanRecord
	if value != nil && (json.Unmarshal(value, &stored) != nil || stored.Version != spanVersion) {
		return Span{}, fmt.Errorf("the record of an event is not of version %d", spanVersion)
	}
	return stored.Span, nil
}

// spanOf returns the zero Span for an event that never happened.
func (a *Activity) spanOf(ctx context.Context, site, event string) (Span, []byte, error) {
	value, err := a.store.Record(ctx, spanPrefix(site)+event)
	if err != nil {
		return Span{}, nil, err
	}
	span, err := parseSpan(value)
	return span, value, err
}

// Events lists a site's events by name.
func (a *Activity) Events(ctx context.Context, site *sites.Site) ([]Span, error) {
	// Racing additions may pass the limit by a few.
	records, err := a.store.Records(ctx, spanPrefix(site.ID), "", 2*maxEvents)
	spans := make([]Span, len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		spans[i], err = parseSpan(records[i].Value)
	}
	return spans, err
}

// widen makes an event's span hold a day.
func (a *Activity) widen(ctx context.Context, site *sites.Site, event, day string, limit int) error {
	name := spanPrefix(site.ID) + event
	for !a.spans.holds(name, day) {
		span, old, err := a.spanOf(ctx, site.ID, event)
		if err == nil {
			err = sites.ConfirmUserIDs(ctx, a.store, site)
		}
		if err == nil && old == nil {
			span, err = Span{event, day, day}, a.admitEvent(ctx, site, limit)
		}
		if err != nil {
			return err
		}
		span.First, span.Last = min(span.First, day), max(span.Last, day)
		value, _ := json.Marshal(spanRecord{spanVersion, span})
		if swapped, err := a.store.Swap(ctx, name, old, value); err != nil {
			return err
		} else if swapped {
			a.spans.put(name, span)
			break
		}
	}
	return nil
}

func (a *Activity) admitEvent(ctx context.Context, site *sites.Site, limit int) error {
	events, err := a.Events(ctx, site)
	if err != nil {
		return err
	} else if len(events) >= limit {
		return fault.New(wire.CodeOverQuota, "site %q has %d events, and this caller may add no more", site.ID, len(events))
	}
	// The dictionary's head also tells that the site's kind of id can no longer change.
	_, err = a.store.Apply(ctx, store.Batch{Swaps: []store.Swap{{Name: sites.UsersRecord(site.ID), Value: encodeOffset(0)}}})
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
