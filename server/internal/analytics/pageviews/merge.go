package pageviews

import (
	"context"
	"slices"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/rewrite"
)

// mergeGrace is far longer than a visit that was planned before a merge takes to be stored.
const mergeGrace = 5 * time.Minute

// openMerge is the record merge/SITE/PAGE, which stays until the page's old keys are gone.
type openMerge struct {
	From  string    `json:"from"`
	Began time.Time `json:"began"`
}

// Merge moves all of a page's past and later visits to another page, and returns their names.
// Repeating it changes nothing. The sweep moves what was under way, or was left by a crash.
func (t *Traffic) Merge(ctx context.Context, site *sites.Site, fromPath, intoPath string) (from, into string, err error) {
	if from, _, err = t.onePage(ctx, site, fromPath); err != nil {
		return "", "", err
	}
	if into, _, err = t.onePage(ctx, site, intoPath); err != nil {
		return "", "", err
	}
	if from == Other || into == Other {
		return "", "", fault.New(wire.CodeMalformed, "%s is not a page, and cannot be merged", Other)
	}
	l, named := list{site.ID, Pages}, into
	if err := t.names.edit(ctx, l, func(h *head) (swaps []store.Swap, err error) {
		into, swaps, err = t.planAlias(ctx, l, h, from, named)
		return swaps, err
	}); err != nil {
		return "", "", err
	}
	return from, into, t.move(ctx, site.ID, from, false)
}

// planAlias keeps every alias one step from a page that is counted.
func (t *Traffic) planAlias(ctx context.Context, l list, h *head, from, into string) (target string, swaps []store.Swap, err error) {
	var fromListed, intoListed bool
	var formerTarget string
	var aliases []string
	target = into
	err = t.names.each(ctx, l, "", func(name, mergedInto string) {
		if name == from {
			fromListed, formerTarget = true, mergedInto
		}
		intoListed = intoListed || name == into
		if name == into && mergedInto != "" {
			target = mergedInto
		}
		if mergedInto == from {
			aliases = append(aliases, name)
		}
	})
	switch {
	case err != nil || formerTarget == target:
		return target, nil, err
	case !fromListed:
		return "", nil, fault.New(wire.CodeNotFound, "there is no page %.80q", from)
	case formerTarget != "":
		return "", nil, fault.New(wire.CodeMalformed, "%.80q is already merged into %.80q", from, formerTarget)
	case from == target:
		return "", nil, fault.New(wire.CodeMalformed, "from and into are the same page, %.80q", from)
	}
	table := t.names.tableOf(l)
	swaps = []store.Swap{table.Replace(table.Holding(from, ""), target), t.merges.Insert(l.site+from, openMerge{from, time.Now()})}
	for _, name := range aliases {
		swaps = append(swaps, table.Replace(table.Holding(name, from), target))
	}
	h.Revision++
	if intoListed {
		h.Count--
	} else {
		swaps = append(swaps, table.Insert(target, ""))
	}
	return target, swaps, nil
}

// move takes what a merged page has to its target. Its sketches stay until the last move, since
// deleting one could lose a visitor who has just arrived.
func (t *Traffic) move(ctx context.Context, site, from string, last bool) error {
	into, err := t.names.resolve(ctx, list{site, Pages}, from)
	if err != nil || into == "" || into == from {
		return err
	}
	c, err := t.periodIndexOf(ctx, site, calendar.Dates{})
	if err != nil {
		return err
	}
	periods, err := c.everyPeriod(ctx)
	if err != nil {
		return err
	}
	s := selection{site, Pages, []string{from, into}}
	for some := range slices.Chunk(periods, rewriteChunk) {
		if err := t.rewrite(ctx, site, func(*state) ([]store.Change, error) { return t.planMove(ctx, s, some, last) }); err != nil {
			return err
		}
	}
	return t.rewrite(ctx, site, func(*state) ([]store.Change, error) {
		starting, err := t.startingOf(ctx, s)
		if err != nil || starting[0].Views == 0 {
			return nil, err
		}
		both := Figures{max(starting[0].Visitors, starting[1].Visitors), starting[0].Views + starting[1].Views}
		return append(s.setStarting(from, Figures{}), s.setStarting(into, both)...), nil
	})
}

// planMove goes from the first name of s to the second.
func (t *Traffic) planMove(ctx context.Context, s selection, periods []string, last bool) (changes []store.Change, err error) {
	from, into := s.names[0], s.names[1]
	keys := make([]string, len(periods))
	for i, period := range periods {
		keys[i] = s.key(views, period, from)
	}
	counters, err := t.store.Stat(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for i, period := range periods {
		if count := counters[i].Count; count > 0 {
			sketch, err := t.unionOf(ctx, s, from, period)
			if err != nil {
				return nil, err
			}
			changes = append(changes, raise(s.key(visitors, period, into), sketch), increment(s.key(views, period, into), count), increment(keys[i], -count))
		}
		if last && counters[i].Type != store.Missing {
			changes = append(changes, removeCounter(keys[i]), remove(s.key(visitors, period, from)))
		}
	}
	return changes, nil
}

// finishMerges moves late visits, and closes the merges whose grace period has passed.
func (t *Traffic) finishMerges(ctx context.Context, site string, now time.Time) error {
	// Half a rewrite would hide some of the periods that have views.
	if _, err := rewrite.Begin(ctx, t.store, rewriteName(site)); err != nil {
		return err
	}
	for row, err := range t.merges.Scan(ctx, site+"/") {
		if err != nil {
			return err
		}
		last := now.Sub(row.Value.Began) > mergeGrace
		if err = t.move(ctx, site, row.Value.From, last); err == nil && last {
			_, err = t.store.Swap(ctx, t.merges.Delete(row))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
