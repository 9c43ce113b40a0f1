package access

import (
	"context"
	"slices"

	"github.com/headcount/headcount/server/internal/analytics/pageviews"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// SetStarting replaces a starting value of a site or a page.
func (g *Gate) SetStarting(ctx context.Context, caller *Caller, site *sites.Site, value pageviews.Starting) (pageviews.Starting, error) {
	if err := g.mayChange(ctx, caller, site); err != nil {
		return value, err
	}
	return g.features.Traffic.SetStarting(ctx, site, value)
}

// MergePages moves a page's visits to another, and returns the names of both.
func (g *Gate) MergePages(ctx context.Context, caller *Caller, site *sites.Site, fromPath, intoPath string) (from, into string, err error) {
	if err := g.mayChange(ctx, caller, site); err != nil {
		return "", "", err
	}
	return g.features.Traffic.Merge(ctx, site, fromPath, intoPath)
}

// DiscardDay removes a day's visits, and returns how many page views it had.
func (g *Gate) DiscardDay(ctx context.Context, caller *Caller, site *sites.Site, day string) (views int64, err error) {
	if err := g.mayChange(ctx, caller, site); err != nil {
		return 0, err
	}
	return g.features.Traffic.Discard(ctx, site, day)
}

// EraseUser takes a user offline, and removes all that a site has about them.
func (g *Gate) EraseUser(ctx context.Context, caller *Caller, site *sites.Site, user string) (existed bool, err error) {
	if err := g.mayChange(ctx, caller, site); err != nil {
		return false, err
	}
	g.features.OnlineUsers.Disconnect(site, user)
	existed, err = g.features.Activity.Erase(ctx, site, user)
	g.features.OnlineUsers.Disconnect(site, user) // a socket that opened meanwhile holds the old bit
	if err != nil {
		return existed, err
	}
	owned, err := g.deleteOwnedKeys(ctx, site, user)
	return existed || owned, err
}

func (g *Gate) deleteOwnedKeys(ctx context.Context, site *sites.Site, user string) (existed bool, err error) {
	var batch store.Batch
	for _, prefix := range site.Public {
		if prefix.IsOwned() {
			batch.Changes = append(batch.Changes, store.Change{Op: store.Delete, Key: site.OwnedKey(&prefix, user)})
		}
	}
	if len(batch.Changes) == 0 {
		return false, nil
	}
	receipts, err := g.features.Store.Apply(ctx, batch)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(receipts[0].Results, func(result store.Result) bool { return result.Changed }), receipts[0].Err()
}

// DeleteEvent removes an event from a site, with all its days.
func (g *Gate) DeleteEvent(ctx context.Context, caller *Caller, site *sites.Site, event string) (existed bool, err error) {
	if err := g.mayChange(ctx, caller, site); err != nil {
		return false, err
	}
	return g.features.Activity.DeleteEvent(ctx, site, event)
}
