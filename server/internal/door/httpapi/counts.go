package httpapi

import (
	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const maxCountedPaths = 200

func (a *API) counts(c siteCall) error {
	figures, err := a.Figures.All(c.ctx, c.site, c.query.first("url"))
	if err != nil {
		return err
	}
	return c.answer(figures)
}

// countsOfPaths joins its queue only once it has the body, so that slow senders cannot fill that.
func (a *API) countsOfPaths(lists queue) func(siteCall) error {
	return func(c siteCall) error {
		var body struct{ Paths []string }
		if err := c.decode(&body); err != nil {
			return err
		} else if body.Paths == nil {
			return required("paths")
		} else if len(body.Paths) > maxCountedPaths {
			return fault.New(wire.CodeTooLarge, "paths may have at most %d items", maxCountedPaths)
		}
		for i, path := range body.Paths {
			if path == "" || len(path) > maxReportText {
				return malformed("paths[%d] must be 1 to %d bytes", i, maxReportText)
			}
		}
		return lists.serve(func(c siteCall) error {
			pages, err := a.Figures.OfPages(c.ctx, c.site, body.Paths)
			if err != nil {
				return err
			}
			return c.answer(echo.Map{"pages": pages})
		})(c)
	}
}
