package pageviews

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/sites"
)

// TopQuery asks for a part of the ranking of a dimension's names.
type TopQuery struct {
	calendar.Dates
	// Search keeps the names that match it: see searchFor.
	Search        string
	ByViews       bool
	Offset, Limit int
}

// Row is a name with its figures.
type Row struct {
	Name string
	Figures
}

// Top answers a TopQuery.
type Top struct {
	Rows []Row `json:"-"`
	// Total is the length of the whole ranking.
	Total int `json:"total"`
	calendar.Dates
	Caveats
}

// candidate is a row that is being counted.
type candidate struct {
	Row
	starting Figures
}

func byViews(a, b candidate) int {
	if a.Views != b.Views {
		return cmp.Compare(b.Views, a.Views)
	}
	return strings.Compare(a.Name, b.Name)
}

func byVisitors(a, b candidate) int {
	if a.Visitors != b.Visitors {
		return cmp.Compare(b.Visitors, a.Visitors)
	}
	return byViews(a, b)
}

// Top ranks the names that have views. Without dates it includes starting values.
//
// Views are cheap to count and bound visitors from above. So visitors are counted in order of
// views, and only until no name that is left could reach the list.
func (t *Traffic) Top(ctx context.Context, site *sites.Site, d Dimension, query TopQuery) (top Top, err error) {
	c, err := t.periodIndexOf(ctx, site.ID, query.Dates)
	if err != nil {
		return top, err
	}
	names, err := t.names.all(ctx, list{site.ID, d}, "")
	if err != nil {
		return top, err
	}
	matches := searchFor(site, d, query.Search)
	s := selection{site.ID, d, slices.DeleteFunc(names, func(name string) bool { return !matches(name) })}
	periods, err := c.periodsFor(ctx, s, query.Dates, &top.Dates, &top.Caveats)
	if err != nil {
		return top, err
	}
	ranked, err := t.rankByViews(ctx, s, periods, d == Pages && query.IsAllTime())
	start, end := query.Offset, min(query.Offset+query.Limit, len(ranked))
	top.Total = len(ranked)
	for i := range ranked {
		top.StartingViews += ranked[i].starting.Views
	}
	if err != nil || start >= end {
		return top, err
	}
	if query.ByViews {
		err = t.countVisitors(ctx, s, periods, ranked[start:end])
		slices.SortFunc(ranked[start:end], byViews)
	} else {
		err = t.rankByVisitors(ctx, s, periods, ranked, end)
	}
	for _, found := range ranked[start:end] {
		top.Rows = append(top.Rows, found.Row)
	}
	return top, err
}

func (t *Traffic) rankByViews(ctx context.Context, s selection, periods []string, withStarting bool) (ranked []candidate, err error) {
	counts, err := t.store.CountEach(ctx, s.grid(views, periods...))
	var starting []Figures
	if err == nil && withStarting {
		starting, err = t.startingOf(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	for i, name := range s.names {
		found := candidate{Row: Row{Name: name}}
		if withStarting {
			found.starting = starting[i]
		}
		found.Views = counts[i] + found.starting.Views
		if found.Views > 0 {
			ranked = append(ranked, found)
		}
	}
	slices.SortFunc(ranked, byViews)
	return ranked, nil
}

// rankByVisitors reorders a ranking by views so that it starts with the wanted number of leaders.
func (t *Traffic) rankByVisitors(ctx context.Context, s selection, periods []string, ranked []candidate, wanted int) error {
	for counted, next := 0, wanted; counted < next; {
		if err := t.countVisitors(ctx, s, periods, ranked[counted:next]); err != nil {
			return err
		}
		counted = next
		slices.SortFunc(ranked[:counted], byVisitors)
		for next < min(len(ranked), 2*counted) && ranked[next].Views > ranked[wanted-1].Visitors {
			next++
		}
	}
	return nil
}

// countVisitors leaves the candidates in order of name, in which they are read fastest.
func (t *Traffic) countVisitors(ctx context.Context, s selection, periods []string, some []candidate) error {
	slices.SortFunc(some, func(a, b candidate) int { return strings.Compare(a.Name, b.Name) })
	names := make([]string, len(some))
	for i := range some {
		names[i] = some[i].Name
	}
	counts, err := t.store.CountEach(ctx, s.only(names).grid(visitors, periods...))
	for i, count := range counts {
		some[i].Visitors = min(count, some[i].Views-some[i].starting.Views) + some[i].starting.Visitors
	}
	return err
}
