// Package figures reads the counts that a page can show: all-time visitors and views, and who is online.
// Watches, badges and the counts route all get them here.
package figures

import (
	"cmp"
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/analytics/pageviews"
	"github.com/headcount/headcount/server/internal/fault"
	onlineusers "github.com/headcount/headcount/server/internal/online/users"
	"github.com/headcount/headcount/server/internal/online/visitors"
	"github.com/headcount/headcount/server/internal/sites"
)

// Source reads the figures of all sites.
type Source struct {
	sites    *sites.Registry
	traffic  *pageviews.Traffic
	visitors *visitors.Tracker
	users    *onlineusers.Tracker
}

// New returns a source over the features that keep the figures.
func New(registry *sites.Registry, traffic *pageviews.Traffic, onlineVisitors *visitors.Tracker, onlineUsers *onlineusers.Tracker) *Source {
	return &Source{sites: registry, traffic: traffic, visitors: onlineVisitors, users: onlineUsers}
}

// Key checks a figure, and returns the one key of all the spellings of its page.
func (s *Source) Key(ctx context.Context, site *sites.Site, figure wire.Figure, url string) (key string, err error) {
	switch {
	case !figure.Known():
		return "", fault.New(wire.CodeInvalidKey, "there is no figure %.40q", figure)
	case figure.OfPage() && url == "":
		return "", fault.New(wire.CodeInvalidKey, "the key of figure %s must end with a colon and a URL", figure)
	case figure.OfPage():
		url, err = s.traffic.PageOf(ctx, site, url)
	}
	return wire.FigureKey(site.ID, figure, url), err
}

// All returns every figure of a site, and of its page at a URL.
func (s *Source) All(ctx context.Context, site *sites.Site, url string) (map[wire.Figure]int64, error) {
	reader, all := s.NewReader(), map[wire.Figure]int64{}
	for _, figure := range []wire.Figure{wire.SiteVisitors, wire.SiteViews, wire.Online, wire.UsersOnline, wire.PageVisitors, wire.PageViews, wire.PageOnline} {
		var page string
		if figure.OfPage() {
			page = cmp.Or(url, "/")
		}
		count, err := reader.read(ctx, site, figure, page)
		if err != nil {
			return nil, err
		}
		all[figure] = count
	}
	return all, nil
}

// OfPages returns the figures of the page at each URL.
func (s *Source) OfPages(ctx context.Context, site *sites.Site, urls []string) (_ []map[wire.Figure]int64, err error) {
	pages := make([]string, len(urls))
	for i, url := range urls {
		if pages[i], err = s.traffic.PageOf(ctx, site, url); err != nil {
			return nil, err
		}
	}
	found, err := s.traffic.PageTotals(ctx, site, pages)
	figures := make([]map[wire.Figure]int64, len(found))
	for i, total := range found {
		figures[i] = map[wire.Figure]int64{
			wire.PageVisitors: total.Visitors, wire.PageViews: total.Views, wire.PageOnline: int64(s.visitors.Online(site.ID, pages[i])),
		}
	}
	return figures, err
}

// OnlineOn counts the visitors on some pages. One who has two of them open counts twice, as far as
// the site's total allows.
func (s *Source) OnlineOn(site string, pages []string) int {
	online := 0
	for _, page := range pages {
		online += s.visitors.Online(site, page)
	}
	return min(online, s.visitors.Online(site, ""))
}

// Reader serves one request or one poll. It reads the visitors and views of a page together, once.
type Reader struct {
	source *Source
	totals map[sitePage]totals
}

type (
	sitePage struct{ site, page string }
	totals   struct{ visitors, views int64 }
)

// NewReader returns a reader that has read nothing yet.
func (s *Source) NewReader() Reader { return Reader{source: s, totals: map[sitePage]totals{}} }

// Read returns the figure under a key from Source.Key.
func (r Reader) Read(ctx context.Context, key string) (int64, error) {
	id, figure, page, _ := wire.ParseFigureKey(key)
	site, err := r.source.sites.Get(ctx, id)
	if err != nil {
		return 0, err
	}
	return r.read(ctx, site, figure, page)
}

func (r Reader) read(ctx context.Context, site *sites.Site, figure wire.Figure, page string) (_ int64, err error) {
	switch figure {
	case wire.UsersOnline:
		return int64(r.source.users.Count(site.ID)), nil
	case wire.Online:
		return int64(r.source.visitors.Online(site.ID, "")), nil
	case wire.PageOnline:
		// The page may have been merged into another since its key was made.
		page, err = r.source.traffic.PageOf(ctx, site, page)
		return int64(r.source.visitors.Online(site.ID, page)), err
	}
	found, cached := r.totals[sitePage{site.ID, page}]
	if !cached {
		if found.visitors, found.views, err = r.source.traffic.Totals(ctx, site, page); err != nil {
			return 0, err
		}
		r.totals[sitePage{site.ID, page}] = found
	}
	if figure == wire.PageViews || figure == wire.SiteViews {
		return found.views, nil
	}
	return found.visitors, nil
}
