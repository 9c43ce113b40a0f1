package pageviews

import (
	"cmp"
	"context"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// A site's pages have a cap of its own choice. These are the others.
const (
	maxReferrers = 10_000
	maxEvents    = 1_000
)

// weights are what a new name takes of a budget, so that one address cannot fill the smaller lists.
var weights = map[Dimension]uint64{Pages: 1, Referrers: 5, Events: 100}

// Hit is a page view or, if it has a name, an event. Its texts are as they arrived.
type Hit struct {
	Time     time.Time
	URL      string
	Referrer string
	Event    string
	Visitor  hll.Register
	// Unlinked says that the same person is another Visitor on another day.
	Unlinked bool
}

// PageOf returns the page under which a URL is counted, if it is not past the cap.
func (t *Traffic) PageOf(ctx context.Context, site *sites.Site, url string) (string, error) {
	if url == Other {
		return Other, nil
	}
	page := normalizePage(url, site.QueryParameters)
	target, err := t.names.resolve(ctx, list{site.ID, Pages}, page)
	return cmp.Or(target, page), err
}

func capOf(site *sites.Site, d Dimension) int64 {
	switch d {
	case Referrers:
		return maxReferrers
	case Events:
		return maxEvents
	}
	return site.PageCap
}

// subject is what is counted: a name, or the whole site if the dimension is empty.
type subject struct {
	dimension Dimension
	name      string
}

type cell struct {
	subject
	period string
}

type tally struct {
	cell
	visitors        hll.Sketch
	views, unlinked int64
}

// tallies keep the order in which their cells were first met.
type tallies struct {
	ordered []*tally
	byCell  map[cell]*tally
}

func (t *tallies) at(c cell) *tally {
	found := t.byCell[c]
	if found == nil {
		found = &tally{cell: c}
		t.byCell[c], t.ordered = found, append(t.ordered, found)
	}
	return found
}

func (t *tallies) count(s subject, day string, hit *Hit) {
	found := t.at(cell{s, day})
	found.visitors.Raise(hit.Visitor)
	if found.views++; hit.Unlinked {
		found.unlinked++
	}
}

// Changes returns what counts some hits, for the caller to apply once and in one batch. It lists
// their new names itself, asking mayName for each if that is not nil; the rest count as Other.
func (t *Traffic) Changes(ctx context.Context, site *sites.Site, mayName func(weight uint64) bool, hits ...Hit) ([]store.Change, error) {
	days := tallies{byCell: map[cell]*tally{}}
	for i := range hits {
		hit := &hits[i]
		day := site.DayOf(hit.Time)
		if hit.Event != "" {
			days.count(subject{Events, cmp.Or(normalizeEvent(hit.Event), Other)}, day, hit)
			continue
		}
		days.count(subject{}, day, hit)
		days.count(subject{Pages, normalizePage(hit.URL, site.QueryParameters)}, day, hit)
		if host := normalizeHost(hit.Referrer); host != "" && !isOwnHost(site, host) {
			days.count(subject{Referrers, host}, day, hit)
		}
	}
	targets, err := t.place(ctx, site, mayName, days.ordered)
	if err != nil {
		return nil, err
	}
	periods := tallies{byCell: make(map[cell]*tally, 2*len(days.ordered))}
	for _, day := range days.ordered {
		for _, period := range periodsOf(day.period) {
			sum := periods.at(cell{subject{day.dimension, targets[day.subject]}, period})
			sum.visitors.Merge(&day.visitors)
			sum.views, sum.unlinked = sum.views+day.views, sum.unlinked+day.unlinked
		}
	}
	changes := make([]store.Change, 0, 2*len(periods.ordered))
	for _, sum := range periods.ordered {
		changes = append(changes,
			store.Change{Op: store.Raise, Key: sum.key(site.ID, visitors), Registers: &sum.visitors},
			store.Change{Op: store.Increment, Key: sum.key(site.ID, views), Amount: sum.views})
		if sum.dimension == "" && sum.unlinked > 0 {
			changes = append(changes, store.Change{Op: store.Increment, Key: sum.key(site.ID, unlinked), Amount: sum.unlinked})
		} else if sum.dimension == Events {
			changes = append(changes, store.Change{Op: store.Increment, Key: siteKey(site.ID, anyEvent, sum.period), Amount: sum.views})
		}
	}
	return changes, nil
}

func (c cell) key(site string, m measure) string {
	if c.dimension == "" {
		return siteKey(site, m, c.period)
	}
	return namePrefix(site, c.dimension, m, c.period) + c.name
}

// place finds the name under which each subject is counted.
func (t *Traffic) place(ctx context.Context, site *sites.Site, mayName func(weight uint64) bool, counted []*tally) (map[subject]string, error) {
	targets, wanted := map[subject]string{{}: ""}, map[Dimension][]string{}
	for _, c := range counted {
		if _, seen := targets[c.subject]; seen {
			continue
		}
		l := list{site.ID, c.dimension}
		target, err := t.names.resolve(ctx, l, c.name)
		if err == nil && target == "" && c.name != Other {
			var full bool
			if full, err = t.names.isFull(ctx, l, capOf(site, c.dimension)); !full && (mayName == nil || mayName(weights[c.dimension])) {
				wanted[c.dimension] = append(wanted[c.dimension], c.name)
			}
		}
		if err != nil {
			return nil, err
		}
		targets[c.subject] = cmp.Or(target, Other)
	}
	for dimension, names := range wanted {
		l := list{site.ID, dimension}
		if err := t.names.add(ctx, l, capOf(site, dimension), names); err != nil {
			return nil, err
		}
		for _, name := range names {
			target, err := t.names.resolve(ctx, l, name)
			if err != nil {
				return nil, err
			}
			targets[subject{dimension, name}] = cmp.Or(target, Other)
		}
	}
	return targets, nil
}
