package access

import (
	"context"
	"encoding/binary"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// An address's budgets of visitors and of new names grow with a visit budget above the default.
const (
	leastVisitors, visitsPerVisitor = 1_000, 20
	leastNames, visitsPerName       = 5_000, 4
)

var errBot = fault.New(wire.CodeBot, "the user agent is that of a bot, or of a headless browser on a page that is not on localhost")

// Batch is a batch that may also report visits and check-ins.
type Batch struct {
	store.Batch
	Visits   []Visit
	CheckIns []CheckIn
}

// Visit is a page's only way to built-in keys: the server makes up the changes.
type Visit struct {
	// Entry is the index of the wire entry that reported it.
	Entry   int
	Visitor hll.Register
	// Changes is called only for a visit that is allowed. It asks mayName, unless that is nil, before
	// it lists a new page, referrer or event.
	Changes func(mayName func(weight uint64) bool) ([]store.Change, error)
}

func (v Visit) addTo(batch *store.Batch, mayName func(weight uint64) bool) error {
	changes, err := v.Changes(mayName)
	for _, change := range changes {
		change.Item = v.Entry
		batch.Changes = append(batch.Changes, change)
	}
	return err
}

// MayVisit returns the site on which the caller may report visits and be online, budgets aside.
func (g *Gate) MayVisit(ctx context.Context, caller *Caller) (*sites.Site, error) {
	switch {
	case caller.site == "":
		return nil, fault.New(wire.CodeUnknownSite, "a visit needs a site in the Hello")
	case !caller.Anonymous():
		return g.coveredSite(ctx, caller, caller.site, true)
	case caller.peer.Bot:
		return nil, errBot
	}
	return g.siteOf(ctx, caller)
}

func (g *Gate) coveredSite(ctx context.Context, caller *Caller, id string, writes bool) (*sites.Site, error) {
	if err := g.MayUseSite(caller, id, writes); err != nil {
		return nil, err
	}
	return g.sites.Get(ctx, id)
}

// MayWatchFigures returns a site whose own figures the caller may learn.
func (g *Gate) MayWatchFigures(ctx context.Context, caller *Caller, id string) (*sites.Site, error) {
	if !caller.Anonymous() {
		return g.coveredSite(ctx, caller, id, false)
	}
	site, err := g.siteOf(ctx, caller)
	switch {
	case err != nil:
		return nil, err
	case site.ID != id:
		return nil, fault.New(wire.CodeForbidden, "a page of site %q may not read the figures of another site", site.ID)
	case !site.PublicCounts:
		return nil, fault.New(wire.CodeForbidden, "the figures of site %q are private: public_counts is off", site.ID)
	}
	return site, nil
}

func (b *bill) orderVisit(o *order, visit Visit) error {
	register := binary.BigEndian.AppendUint16([]byte{visit.Visitor.Rank}, visit.Visitor.Index)
	var visitor *hold
	view, refusal := b.buy(visits, b.site.ID, 1, b.site.VisitBudget, nil)
	if refusal == nil {
		visitor, refusal = b.buy(visitors, b.site.ID, 1, b.shareOfVisits(leastVisitors, visitsPerVisitor), register)
	}
	if refusal != nil {
		o.short = true
		admit(&o.batch, store.Change{Item: visit.Entry}, refusal)
		return nil
	}
	err := visit.addTo(&o.batch, b.buyName)
	for holds := []*hold{view, visitor}; len(o.changes) < len(o.batch.Changes); {
		o.changes = append(o.changes, holds)
	}
	return err
}

// buyName gives no refund, because a name is listed at once, ahead of its batch.
func (b *bill) buyName(weight uint64) bool {
	held, refusal := b.buy(newNames, b.site.ID, weight, b.shareOfVisits(leastNames, visitsPerName), nil)
	held.keep()
	return refusal == nil
}

func (b *bill) shareOfVisits(least, visitsEach int64) int64 {
	if b.site.VisitBudget == sites.Unlimited {
		return sites.Unlimited
	}
	return max(least, b.site.VisitBudget/visitsEach)
}
