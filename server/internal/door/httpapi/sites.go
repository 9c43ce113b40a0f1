package httpapi

import (
	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/server/internal/sites"
)

func (a *API) listSites(c *call) error {
	if err := a.Gate.MayAdminister(c.caller); err != nil {
		return err
	}
	all, err := a.Sites.List(c.ctx)
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"sites": all})
}

func (a *API) getSite(c *call) error {
	if err := a.Gate.MayUseSite(c.caller, c.Param("site"), false); err != nil {
		return err
	}
	site, err := a.Sites.GetLatest(c.ctx, c.Param("site"))
	if err != nil {
		return err
	}
	return c.answer(site)
}

func (a *API) putSite(c *call) error {
	if err := a.Gate.MayAdminister(c.caller); err != nil {
		return err
	}
	var patch sites.Patch
	if c.Request().ContentLength != 0 {
		if err := c.decode(&patch); err != nil {
			return err
		}
	}
	site, err := a.Gate.PutSite(c.ctx, c.caller, c.Param("site"), patch)
	if err != nil {
		return err
	}
	return c.answer(site)
}

func (a *API) deleteSite(c *call) error {
	if err := a.Gate.DeleteSite(c.ctx, c.caller, c.Param("site")); err != nil {
		return err
	}
	return c.answer(echo.Map{"existed": true})
}

func (a *API) siteStatus(c *call) error {
	site, err := a.Gate.SiteFor(c.ctx, c.caller, c.Param("site"), false)
	if err != nil {
		return err
	}
	return c.answer(a.Visits.Status(site.ID))
}
