package pageviews

import (
	"strconv"
	"sync"
	"testing"

	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

func TestRacingNewPagesFillTheCapExactly(t *testing.T) {
	t.Parallel()
	const pageCap, pages = 60, 100
	keys := stores.OpenShared(t, 2)
	b := blogIn(t, keys[0], sites.Patch{PageCap: new(int64(pageCap))})
	servers := []*blog{b, b, {New(keys[1]), t, b.site}}
	var racing sync.WaitGroup
	for page := range pages {
		for _, server := range servers {
			racing.Go(func() { server.count(view("2025-01-15", "/"+strconv.Itoa(page), "ann")) })
		}
	}
	racing.Wait()
	rows, views := b.top(Pages, calendar.Dates{}), int64(0)
	for _, row := range rows {
		views += row.Views
	}
	count := must(b.names.heads.Get(t.Context(), "blog/page")).Value.Count
	if len(rows) != pageCap+1 || count != pageCap || views != int64(pages*len(servers)) {
		t.Errorf("%d rows have %d views, and the head counts %d pages", len(rows), views, count)
	}
}

func TestANewPageDoesNotWaitForAnotherSitesCommit(t *testing.T) {
	t.Parallel()
	b := newBlog(t, sites.Patch{})
	shop := must(sites.NewRegistry(b.store, false).Put(t.Context(), "shop", sites.Patch{}))
	var server *blog
	first := true
	server = b.through(func() error {
		if first {
			first = false
			must(server.Changes(t.Context(), shop, view("2025-01-15", "/cart", "ann")))
		}
		return nil
	})
	server.count(view("2025-01-15", "/", "ann"))
}
