package traffic

import (
	"context"

	"github.com/headcount/headcount/server/internal/sites"
)

// Totals returns the all-time figures of a page or, for an empty URL, of the site, with their
// starting values. It is cheap enough to poll.
func (t *Traffic) Totals(ctx context.Context, site *sites.Site, url string) (visitorCount, viewCount int64, err error) {
	var s subject
	if url != "" {
		s.dimension = Pages
		if s.name, err = t.PageOf(ctx, site, url); err != nil {
			return 0, 0, err
		}
	}
	all, starting := cell{s, allTime}, cell{s, "start"}
	found, err := t.store.Stat(ctx, all.key(site.ID, visitors), all.key(site.ID, views), starting.key(site.ID, visitors), starting.key(site.ID, views))
	if err != nil {
		return 0, 0, err
	}
	return min(found[0].Count, found[1].Count) + found[2].Count, found[1].Count + found[3].Count, nil
}
