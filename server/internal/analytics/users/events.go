package users

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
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
)

// CheckEvent refuses a name that an event cannot have.
func CheckEvent(event string) error {
	if event == "" || len(event) > maxEventSize || !utf8.ValidString(event) || strings.ContainsFunc(event, func(r rune) bool { return r == ':' || unicode.IsControl(r) }) {
		return fault.New(wire.CodeMalformed, "event %.40q must be 1 to %d bytes of text, with no colon or control character", event, maxEventSize)
	}
	return nil
}

// Span is an event with the first and the last day that may have anyone. It only ever widens, until
// the event is deleted, and does so before the bits are set.
type Span struct {
	Name  string `json:"name"`
	First string `json:"first"`
	Last  string `json:"last"`
	// Generation tells the event from an earlier one of its name that was deleted. Readers are not given it.
	Generation string `json:"generation,omitempty"`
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

// ActiveEvents is Events for a reader. It leaves out the days at either end that have nobody left, and
// the events that have no other days.
func (a *Activity) ActiveEvents(ctx context.Context, site *sites.Site) ([]Span, error) {
	spans, err := a.Events(ctx, site)
	if err != nil {
		return nil, err
	}
	// Nearly all events have someone at both ends, which one read shows.
	ends := make([]string, 0, 2*len(spans))
	for _, span := range spans {
		ends = append(ends, sites.ActiveKey(site.ID, span.Name, span.First), sites.ActiveKey(site.ID, span.Name, span.Last))
	}
	infos, err := a.store.Stat(ctx, ends...)
	active := []Span{}
	for i := 0; i < len(spans) && err == nil; i++ {
		h, anyone := history{a, site.ID, spans[i]}, true
		if infos[2*i].Count == 0 || infos[2*i+1].Count == 0 {
			anyone, err = h.narrow(ctx)
		}
		if anyone {
			active = append(active, Span{Name: h.Name, First: h.First, Last: h.Last})
		}
	}
	return active, err
}

// UnknownEvents returns those of some events that a site does not have.
func (a *Activity) UnknownEvents(ctx context.Context, site *sites.Site, events ...string) (unknown []string, err error) {
	rows, err := a.spansOf(site.ID).GetAll(ctx, events)
	for _, row := range rows {
		if !row.Exists() && !slices.Contains(unknown, row.ID) {
			unknown = append(unknown, row.ID)
		}
	}
	return unknown, err
}

// DeleteEvent removes an event's days and then its name, so that a repeat after a crash finds the rest.
// Its users stay among the site's. A check-in that comes meanwhile may start the event anew.
func (a *Activity) DeleteEvent(ctx context.Context, site *sites.Site, event string) (existed bool, err error) {
	if err := CheckEvent(event); err != nil {
		return false, err
	}
	spans := a.spansOf(site.ID)
	for {
		row, err := spans.Get(ctx, event)
		if err != nil || !row.Exists() {
			return existed, err
		}
		existed = true
		h := history{a, site.ID, row.Value}
		if err := h.deleteDays(ctx); err != nil {
			return true, err
		}
		deleted, err := a.store.Swap(ctx, spans.Delete(row))
		a.spans.clear()
		if err != nil {
			return true, err
		} else if deleted {
			return true, a.keepLateCheckIns(ctx, site, h)
		}
	}
}

// keepLateCheckIns lists a deleted event again if it has anyone, since no bit may lie outside a span.
func (a *Activity) keepLateCheckIns(ctx context.Context, site *sites.Site, h history) error {
	ctx = context.WithoutCancel(ctx)
	if anyone, err := h.narrow(ctx); !anyone {
		return err
	}
	return cmp.Or(a.widen(ctx, site, h.Name, h.First, maxEvents), a.widen(ctx, site, h.Name, h.Last, maxEvents))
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
			return Span{event, day, day, rand.Text()}, a.admitEvent(ctx, site, limit)
		}
		return Span{event, min(row.Value.First, day), max(row.Value.Last, day), row.Value.Generation}, nil
	})
	// A shared store can lose a span in a failover, or have it deleted by another server.
	if err == nil && !a.store.Traits().Shared {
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
