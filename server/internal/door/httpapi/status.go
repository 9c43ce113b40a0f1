package httpapi

func (a *API) siteStatus(c *call) error {
	if err := a.Gate.MayUseSite(c.caller, c.Param("site"), false); err != nil {
		return err
	}
	site, err := a.Sites.Get(c.ctx, c.Param("site"))
	if err != nil {
		return err
	}
	return c.answer(a.Visits.Status(site.ID))
}
