package pageviews

import (
	"cmp"
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// standardError is that of every count of visitors.
	standardError = 0.0081

	maxPaths = 100
	// maxCells bounds the names times the periods of a report: 50,000 pages by day for a year fit.
	maxCells = 25_000_000
)

// Figures are an estimate of visitors, and an exact count of views that is never lower.
type Figures struct {
	Visitors int64 `json:"visitors"`
	Views    int64 `json:"views"`
}

// Caveats say how far a report can be trusted.
type Caveats struct {
	StandardError float64 `json:"standard_error"`
	// Overcounts says that several days hold storage-free visits, whose visitors count once a day.
	Overcounts bool `json:"overcounts"`
	// Incomplete says that the report needs days before KeptFrom, which are gone.
	Incomplete bool   `json:"incomplete"`
	KeptFrom   string `json:"kept_from,omitempty"`
	// StartingViews is how many of the views are starting values, which have no dates.
	StartingViews int64 `json:"starting_views,omitempty"`
}

// Bucket is a day, an ISO week or a month, cut to the report's dates.
type Bucket struct {
	Start string `json:"start"`
	Figures
}

// StatsQuery asks for the figures of a site, or of some of its pages together.
type StatsQuery struct {
	calendar.Dates
	// Paths are pages or, with a final *, prefixes.
	Paths []string
	// By is "day", "week" or "month" for a series, and otherwise empty.
	By string
}

// Stats answers a StatsQuery.
type Stats struct {
	Figures
	calendar.Dates
	Caveats
	Series []Bucket `json:"series,omitzero"`
	// Pages are those that the paths stood for, in order.
	Pages []string `json:"-"`
}

// selection is some names of a dimension or, with no dimension and one empty name, the whole site.
type selection struct {
	site      string
	dimension Dimension
	names     []string
}

func wholeSite(site string) selection { return selection{site: site, names: []string{""}} }

func (s selection) only(names []string) selection { return selection{s.site, s.dimension, names} }

func (s selection) key(m measure, period, name string) string {
	return cell{subject{s.dimension, name}, period}.key(s.site, m)
}

func (s selection) grid(m measure, periods ...string) store.Grid {
	grid := store.Grid{Type: store.Counter, Names: s.names}
	if m == visitors {
		grid.Type = store.HLL
	}
	for _, period := range periods {
		grid.Prefixes = append(grid.Prefixes, s.key(m, period, ""))
	}
	return grid
}

func (s selection) checkSize(periods int) error {
	if len(s.names)*periods > maxCells {
		return fault.New(wire.CodeTooLarge, "the report needs %d names in %d periods, which is past %d in all; ask for fewer of either", len(s.names), periods, maxCells)
	}
	return nil
}

// Stats reports on a site or on some of its pages. Without dates it includes starting values.
func (t *Traffic) Stats(ctx context.Context, site *sites.Site, query StatsQuery) (stats Stats, err error) {
	c, err := t.periodIndexOf(ctx, site.ID, query.Dates)
	if err != nil {
		return stats, err
	}
	s := wholeSite(site.ID)
	if len(query.Paths) > 0 {
		if stats.Pages, err = t.pagesAt(ctx, site, query.Paths); err != nil {
			return stats, err
		}
		s = selection{site.ID, Pages, stats.Pages}
	}
	periods, err := c.periodsFor(ctx, s, query.Dates, &stats.Dates, &stats.Caveats)
	if err == nil && query.By != "" {
		err = t.addSeries(ctx, c, s, query.By, &stats)
	}
	if err == nil {
		stats.Figures, err = t.figuresOf(ctx, s, periods)
	}
	if err != nil || !query.IsAllTime() {
		return stats, err
	}
	starting, err := t.startingOf(ctx, s)
	var most int64
	for _, figures := range starting {
		// How they overlap is unknown, and a sum would count people twice.
		most, stats.StartingViews = max(most, figures.Visitors), stats.StartingViews+figures.Views
	}
	stats.Visitors, stats.Views = stats.Visitors+most, stats.Views+stats.StartingViews
	return stats, err
}

// periodsFor returns the periods of a report, and fills in what every report says about them.
func (c *periodIndex) periodsFor(ctx context.Context, s selection, asked calendar.Dates, resolved *calendar.Dates, caveats *Caveats) (periods []string, err error) {
	caveats.StandardError, caveats.KeptFrom = standardError, c.keptFrom
	if *resolved, err = c.resolve(ctx, asked); err != nil {
		return nil, err
	}
	if periods, caveats.Incomplete, err = c.cover(ctx, asked); err != nil {
		return nil, err
	}
	storageFree, err := c.store.CountAll(ctx, wholeSite(c.site).grid(unlinked, periods...))
	caveats.Overcounts = storageFree > 0 && resolved.From != resolved.To
	return periods, cmp.Or(err, s.checkSize(len(periods)))
}

func (t *Traffic) figuresOf(ctx context.Context, s selection, periods []string) (f Figures, err error) {
	if f.Views, err = t.store.CountAll(ctx, s.grid(views, periods...)); err != nil || f.Views == 0 {
		return f, err
	}
	f.Visitors, err = t.store.CountAll(ctx, s.grid(visitors, periods...))
	f.Visitors = min(f.Visitors, f.Views)
	return f, err
}

func (t *Traffic) addSeries(ctx context.Context, c *periodIndex, s selection, by string, stats *Stats) error {
	buckets, err := stats.Split(calendar.Unit(by))
	if err != nil {
		return err
	}
	covers, total := make([][]string, len(buckets)), 0
	for i, dates := range buckets {
		var incomplete bool
		if covers[i], incomplete, err = c.cover(ctx, dates); err != nil {
			return err
		}
		total, stats.Incomplete = total+len(covers[i]), stats.Incomplete || incomplete
	}
	stats.Series, err = make([]Bucket, len(buckets)), s.checkSize(total)
	for i := 0; i < len(buckets) && err == nil; i++ {
		stats.Series[i].Start = buckets[i].From
		if len(covers[i]) > 0 {
			stats.Series[i].Figures, err = t.figuresOf(ctx, s, covers[i])
		}
	}
	return err
}
