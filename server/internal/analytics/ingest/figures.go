package ingest

import (
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
)

// FigureKey checks a figure, and returns the one key of all the spellings of its page.
func (d *Desk) FigureKey(ctx context.Context, site *sites.Site, figure wire.Figure, url string) (key string, err error) {
	switch {
	case !figure.Known():
		return "", fault.New(wire.CodeInvalidKey, "there is no figure %.40q", figure)
	case figure.OfPage() && url == "":
		return "", fault.New(wire.CodeInvalidKey, "the key of figure %s must end with a colon and a URL", figure)
	case figure.OfPage():
		url, err = d.traffic.PageOf(ctx, site, url)
	}
	return wire.FigureKey(site.ID, figure, url), err
}

// Reading is one look at some figures. It reads the visitors and views of a page together, once.
type Reading struct {
	desk   *Desk
	totals map[place]totals
}

type (
	place  struct{ site, page string }
	totals struct{ visitors, views int64 }
)

// Read starts a reading.
func (d *Desk) Read() Reading { return Reading{desk: d, totals: map[place]totals{}} }

// Figure returns the figure under a key from FigureKey.
func (r Reading) Figure(ctx context.Context, key string) (int64, error) {
	id, figure, page, _ := wire.ParseFigureKey(key)
	site, err := r.desk.sites.Get(ctx, id)
	if err != nil {
		return 0, err
	}
	switch figure {
	case wire.Online:
		return int64(r.desk.board.Online(id, "")), nil
	case wire.PageOnline:
		// The page may have been merged into another since.
		page, err = r.desk.traffic.PageOf(ctx, site, page)
		return int64(r.desk.board.Online(id, page)), err
	}
	found, read := r.totals[place{id, page}]
	if !read {
		if found.visitors, found.views, err = r.desk.traffic.Totals(ctx, site, page); err != nil {
			return 0, err
		}
		r.totals[place{id, page}] = found
	}
	if figure == wire.PageViews || figure == wire.SiteViews {
		return found.views, nil
	}
	return found.visitors, nil
}
