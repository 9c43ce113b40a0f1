package pageviews

import (
	"context"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// maxStarting keeps the sum over a million pages within 64 bits.
const maxStarting = 1_000_000_000_000

// Starting is what an earlier counter had reached for a page or, with an empty path, for the site.
type Starting struct {
	Path string `json:"path"`
	Figures
}

// Totals returns the all-time figures of a page or, for an empty URL, of the site, with their
// starting values. It is cheap enough to poll.
func (t *Traffic) Totals(ctx context.Context, site *sites.Site, url string) (visitorCount, viewCount int64, err error) {
	all := cell{period: allTime}
	if url != "" {
		all.dimension = Pages
		if all.name, err = t.PageOf(ctx, site, url); err != nil {
			return 0, 0, err
		}
	}
	totals, err := t.totalsOf(ctx, site, all)
	if err != nil {
		return 0, 0, err
	}
	return totals[0].Visitors, totals[0].Views, nil
}

// PageTotals is Totals for several pages from PageOf, in one read of the store.
func (t *Traffic) PageTotals(ctx context.Context, site *sites.Site, pages []string) ([]Figures, error) {
	cells := make([]cell, len(pages))
	for i, page := range pages {
		cells[i] = cell{subject{Pages, page}, allTime}
	}
	return t.totalsOf(ctx, site, cells...)
}

func (t *Traffic) totalsOf(ctx context.Context, site *sites.Site, cells ...cell) (totals []Figures, err error) {
	var keys []string
	for _, c := range cells {
		keys = append(keys, c.key(site.ID, visitors), c.key(site.ID, views), c.key(site.ID, startingVisitors), c.key(site.ID, startingViews))
	}
	infos, err := t.store.Stat(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for found := range slices.Chunk(infos, 4) {
		totals = append(totals, Figures{min(found[0].Count, found[1].Count) + found[2].Count, found[1].Count + found[3].Count})
	}
	return totals, nil
}

func (t *Traffic) startingOf(ctx context.Context, s selection) ([]Figures, error) {
	viewCounts, err := t.store.CountEach(ctx, s.grid(startingViews, allTime))
	if err != nil {
		return nil, err
	}
	visitorCounts, err := t.store.CountEach(ctx, s.grid(startingVisitors, allTime))
	starting := make([]Figures, len(s.names))
	for i, count := range visitorCounts {
		starting[i] = Figures{min(count, viewCounts[i]), viewCounts[i]}
	}
	return starting, err
}

// StartingValues lists those that are set: the site's first, and then its pages' by path.
func (t *Traffic) StartingValues(ctx context.Context, site *sites.Site) ([]Starting, error) {
	pages, err := t.names.all(ctx, list{site.ID, Pages}, "")
	if err != nil {
		return nil, err
	}
	values := []Starting{}
	for _, s := range []selection{wholeSite(site.ID), {site.ID, Pages, pages}} {
		starting, err := t.startingOf(ctx, s)
		if err != nil {
			return nil, err
		}
		for i, figures := range starting {
			if figures.Views > 0 {
				values = append(values, Starting{s.names[i], figures})
			}
		}
	}
	return values, nil
}

// SetStarting replaces a starting value, and returns it under its page's name. Zeros remove it.
func (t *Traffic) SetStarting(ctx context.Context, site *sites.Site, value Starting) (_ Starting, err error) {
	if value.Visitors < 0 || value.Visitors > value.Views || value.Views > maxStarting {
		return value, fault.New(wire.CodeOutOfRange, "visitors and views must be from 0 to %d, with no more visitors than views", int64(maxStarting))
	}
	s := wholeSite(site.ID)
	if value.Path != "" {
		s.dimension = Pages
		if value.Path, err = t.pageForStarting(ctx, site, value); err != nil {
			return value, err
		}
	}
	return value, t.rewrite(ctx, site.ID, func(*state) ([]store.Change, error) { return s.setStarting(value.Path, value.Figures), nil })
}

// pageForStarting does not let the old name of a merged page change values that stand for both pages.
func (t *Traffic) pageForStarting(ctx context.Context, site *sites.Site, value Starting) (string, error) {
	page, target, err := t.onePage(ctx, site, value.Path)
	if err == nil && page != target {
		var held []Figures
		if held, err = t.startingOf(ctx, selection{site.ID, Pages, []string{target}}); err == nil && held[0].Views > 0 && held[0] != value.Figures {
			err = fault.New(wire.CodeNotFound, "%.80q was merged into %.80q, which now has the starting values of both", page, target)
		}
	}
	if err == nil && value.Views > 0 && target != Other {
		err = t.listPage(ctx, site, target)
	}
	return target, err
}

func (t *Traffic) listPage(ctx context.Context, site *sites.Site, page string) error {
	targets, err := t.names.add(ctx, list{site.ID, Pages}, site.PageCap, []string{page})
	if err == nil && targets[0] == "" {
		return fault.New(wire.CodeOverQuota, "the site has its %d pages; raise page_cap", site.PageCap)
	}
	return err
}

func (s selection) setStarting(name string, figures Figures) (changes []store.Change) {
	for m, amount := range map[measure]int64{startingVisitors: figures.Visitors, startingViews: figures.Views} {
		changes = append(changes, remove(s.key(m, allTime, name)))
		if amount > 0 {
			changes = append(changes, increment(s.key(m, allTime, name), amount))
		}
	}
	return changes
}
