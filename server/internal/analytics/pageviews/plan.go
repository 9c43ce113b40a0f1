package pageviews

import (
	"cmp"
	"context"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// Plan is some hits, added up by name and day. Making it writes nothing.
type Plan struct {
	// NewNames are those that Changes will list. One that the caller takes out is counted as Other.
	NewNames []NewName

	names *names
	site  *sites.Site
	days  sums
	// targets has the name under which each subject is counted.
	targets map[subject]string
}

// NewName is a page, referrer or event that is not listed, and that its list has room for.
type NewName struct {
	subject
	// Weight is what it takes of a budget.
	Weight uint64
}

type sum struct {
	cell
	visitors        hll.Sketch
	views, unlinked int64
}

// sums keep the order in which their cells were first met.
type sums struct {
	ordered []*sum
	byCell  map[cell]*sum
}

func (s *sums) at(c cell) *sum {
	found := s.byCell[c]
	if found == nil {
		found = &sum{cell: c}
		s.byCell[c], s.ordered = found, append(s.ordered, found)
	}
	return found
}

func (s *sums) add(of subject, day string, hit *Hit) {
	found := s.at(cell{of, day})
	found.visitors.Raise(hit.Visitor)
	found.views++
	if hit.Unlinked {
		found.unlinked++
	}
}

// Plan normalizes some hits, and finds which of their names are new.
func (t *Traffic) Plan(ctx context.Context, site *sites.Site, hits ...Hit) (*Plan, error) {
	p := &Plan{names: t.names, site: site, days: sums{byCell: map[cell]*sum{}}, targets: map[subject]string{{}: ""}}
	for i := range hits {
		p.add(&hits[i])
	}
	for _, day := range p.days.ordered {
		if _, seen := p.targets[day.subject]; seen {
			continue
		}
		listed, err := p.resolve(ctx, day.subject)
		if err != nil {
			return nil, err
		}
		if listed || day.name == Other {
			continue
		}
		full, err := t.names.isFull(ctx, list{site.ID, day.dimension}, capOf(site, day.dimension))
		if err != nil {
			return nil, err
		}
		if !full {
			p.NewNames = append(p.NewNames, NewName{day.subject, weights[day.dimension]})
		}
	}
	return p, nil
}

func (p *Plan) add(hit *Hit) {
	day := p.site.DayOf(hit.Time)
	if hit.Event != "" {
		p.days.add(subject{Events, cmp.Or(normalizeEvent(hit.Event), Other)}, day, hit)
		return
	}
	p.days.add(subject{}, day, hit)
	p.days.add(subject{Pages, normalizePage(hit.URL, p.site.QueryParameters)}, day, hit)
	if host := normalizeHost(hit.Referrer); host != "" && !isOwnHost(p.site, host) {
		p.days.add(subject{Referrers, host}, day, hit)
	}
}

func (p *Plan) resolve(ctx context.Context, s subject) (listed bool, err error) {
	target, err := p.names.resolve(ctx, list{p.site.ID, s.dimension}, s.name)
	p.targets[s] = cmp.Or(target, Other)
	return target != "", err
}

// Changes lists the new names, and returns what counts the hits, for the caller to apply once and in one batch.
func (p *Plan) Changes(ctx context.Context) ([]store.Change, error) {
	if err := p.listNewNames(ctx); err != nil {
		return nil, err
	}
	periods := sums{byCell: make(map[cell]*sum, 2*len(p.days.ordered))}
	for _, day := range p.days.ordered {
		for _, period := range periodsOf(day.period) {
			total := periods.at(cell{subject{day.dimension, p.targets[day.subject]}, period})
			total.visitors.Merge(&day.visitors)
			total.views, total.unlinked = total.views+day.views, total.unlinked+day.unlinked
		}
	}
	site, changes := p.site.ID, make([]store.Change, 0, 2*len(periods.ordered))
	for _, total := range periods.ordered {
		changes = append(changes, raise(total.key(site, visitors), &total.visitors), increment(total.key(site, views), total.views))
		if total.dimension == "" && total.unlinked > 0 {
			changes = append(changes, increment(total.key(site, unlinked), total.unlinked))
		} else if total.dimension == Events {
			changes = append(changes, increment(siteKey(site, anyEvent, total.period), total.views))
		}
	}
	return changes, nil
}

func (p *Plan) listNewNames(ctx context.Context) error {
	wanted := map[Dimension][]string{}
	for _, n := range p.NewNames {
		wanted[n.dimension] = append(wanted[n.dimension], n.name)
	}
	for dimension, names := range wanted {
		targets, err := p.names.add(ctx, list{p.site.ID, dimension}, capOf(p.site, dimension), names)
		if err != nil {
			return err
		}
		// The list may have filled up meanwhile, or another server may have merged the page.
		for i, name := range names {
			p.targets[subject{dimension, name}] = cmp.Or(targets[i], Other)
		}
	}
	return nil
}
