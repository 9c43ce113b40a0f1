package pageviews

import (
	"cmp"
	"context"
	"slices"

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
	hits  int
	days  sums
}

// NewName is a page, referrer or event that is not listed, and that its list has room for.
type NewName struct {
	subject
	// Weight is what it takes of a budget.
	Weight uint64
}

type sum struct {
	cell
	// target is the name under which the cell's subject is counted, or empty if it is not listed.
	target          string
	visitors        hll.Sketch
	views, unlinked int64
}

// cellsOfHit is the most cells that one hit adds to: the site's, a page's and a referrer's.
const cellsOfHit = 3

// sums keep the order in which their cells were first met.
type sums struct {
	ordered []sum
	// byCell is nil while the sums are as few as those of one hit, which is the usual plan.
	byCell map[cell]int
}

// at returns a sum that is good until the next call.
func (s *sums) at(c cell) *sum {
	i, found := s.byCell[c]
	if s.byCell == nil {
		i = slices.IndexFunc(s.ordered, func(other sum) bool { return other.cell == c })
		found = i >= 0
	}
	if found {
		return &s.ordered[i]
	}
	s.ordered = append(s.ordered, sum{cell: c})
	if s.byCell == nil && len(s.ordered) > cellsOfHit {
		s.byCell = map[cell]int{}
	}
	for i := len(s.byCell); s.byCell != nil && i < len(s.ordered); i++ {
		s.byCell[s.ordered[i].cell] = i
	}
	return &s.ordered[len(s.ordered)-1]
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
	p := &Plan{names: t.names, site: site, hits: len(hits), days: sums{ordered: make([]sum, 0, cellsOfHit)}}
	for i := range hits {
		p.add(&hits[i])
	}
	// A name may have sums on several days. It is looked up once, so that it is new only once.
	targets, subjects := map[subject]string{{}: ""}, make([]subject, 0, cellsOfHit)
	for i := range p.days.ordered {
		s := p.days.ordered[i].subject
		if _, seen := targets[s]; !seen {
			targets[s], subjects = "", append(subjects, s)
		}
	}
	err := p.resolve(ctx, subjects, targets)
	for i := 0; i < len(subjects) && err == nil; i++ {
		if targets[subjects[i]] == "" {
			err = p.noteUnlisted(ctx, subjects[i])
		}
	}
	for i := range p.days.ordered {
		p.days.ordered[i].target = targets[p.days.ordered[i].subject]
	}
	return p, err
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

// resolve finds the name under which each subject is counted, or "" if it is not listed. It asks a shared
// store each time: views under a name that the store has lost would be in no report.
func (p *Plan) resolve(ctx context.Context, subjects []subject, targets map[subject]string) (err error) {
	if !p.names.isShared() {
		for i := 0; i < len(subjects) && err == nil; i++ {
			targets[subjects[i]], err = p.names.resolve(ctx, list{p.site.ID, subjects[i].dimension}, subjects[i].name)
		}
		return err
	}
	wanted := map[Dimension][]string{}
	for _, s := range subjects {
		wanted[s.dimension] = append(wanted[s.dimension], s.name)
	}
	for dimension, names := range wanted {
		found, err := p.names.resolveNow(ctx, list{p.site.ID, dimension}, names)
		if err != nil {
			return err
		}
		for i, name := range names {
			targets[subject{dimension, name}] = found[i]
		}
	}
	return nil
}

// noteUnlisted makes a subject a new name, if its list has room.
func (p *Plan) noteUnlisted(ctx context.Context, s subject) error {
	if s.name == Other {
		return nil
	}
	full, err := p.names.isFull(ctx, list{p.site.ID, s.dimension}, capOf(p.site, s.dimension))
	if !full {
		p.NewNames = append(p.NewNames, NewName{s, weights[s.dimension]})
	}
	return err
}

// Page returns what Traffic.PageOf would for the first page view, or "" if the hits are all events.
func (p *Plan) Page() string {
	for i := range p.days.ordered {
		if day := &p.days.ordered[i]; day.dimension == Pages {
			return cmp.Or(day.target, day.name)
		}
	}
	return ""
}

// Changes lists the new names, and returns what counts the hits, for the caller to apply once and in one batch.
func (p *Plan) Changes(ctx context.Context) ([]store.Change, error) {
	if err := p.listNewNames(ctx); err != nil {
		return nil, err
	}
	if p.hits == 1 {
		// No two of its sums share a key, so there is nothing to add up.
		changes := p.newChangeList(len(p.days.ordered) * periodsOfDay)
		for i := range p.days.ordered {
			day := &p.days.ordered[i]
			for _, period := range periodsOf(day.period) {
				changes.add(cell{day.counted(), period}, day)
			}
		}
		return changes.all, nil
	}
	var periods sums
	for i := range p.days.ordered {
		day := &p.days.ordered[i]
		for _, period := range periodsOf(day.period) {
			total := periods.at(cell{day.counted(), period})
			total.visitors.Merge(&day.visitors)
			total.views, total.unlinked = total.views+day.views, total.unlinked+day.unlinked
		}
	}
	changes := p.newChangeList(len(periods.ordered))
	for i := range periods.ordered {
		changes.add(periods.ordered[i].cell, &periods.ordered[i])
	}
	return changes.all, nil
}

// counted is the subject whose keys take the sum.
func (s *sum) counted() subject {
	if s.dimension == "" {
		return subject{}
	}
	return subject{s.dimension, cmp.Or(s.target, Other)}
}

// changeList builds the changes of one plan.
type changeList struct {
	site string
	all  []store.Change
}

func (p *Plan) newChangeList(cells int) changeList {
	room := 2 * cells
	// Storage-free views and events have one more counter for each period.
	if first := p.days.ordered; len(first) > 0 && (first[0].unlinked > 0 || first[0].dimension == Events) {
		room += periodsOfDay
	}
	return changeList{p.site.ID, make([]store.Change, 0, room)}
}

func (l *changeList) add(to cell, total *sum) {
	l.all = append(l.all, raise(to.key(l.site, visitors), &total.visitors), increment(to.key(l.site, views), total.views))
	if to.dimension == "" && total.unlinked > 0 {
		l.all = append(l.all, increment(to.key(l.site, unlinked), total.unlinked))
	} else if to.dimension == Events {
		l.all = append(l.all, increment(siteKey(l.site, anyEvent, to.period), total.views))
	}
}

func (p *Plan) listNewNames(ctx context.Context) error {
	if len(p.NewNames) == 0 {
		return nil
	}
	wanted, listed := map[Dimension][]string{}, map[subject]string{}
	for _, n := range p.NewNames {
		wanted[n.dimension] = append(wanted[n.dimension], n.name)
	}
	for dimension, names := range wanted {
		// The list may have filled up meanwhile, or another server may have merged the page.
		targets, err := p.names.add(ctx, list{p.site.ID, dimension}, capOf(p.site, dimension), names)
		if err != nil {
			return err
		}
		for i, name := range names {
			listed[subject{dimension, name}] = targets[i]
		}
	}
	for i := range p.days.ordered {
		day := &p.days.ordered[i]
		day.target = cmp.Or(day.target, listed[day.subject])
	}
	return nil
}
