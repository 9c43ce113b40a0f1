package httpapi

import (
	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	logimport "github.com/headcount/headcount/server/internal/importer/logs"
	"github.com/headcount/headcount/server/internal/sites"
)

func (a *API) logImporter() func(*call) error {
	importer := logimport.New(a.Store, a.Traffic)
	return func(c *call) error {
		if err := a.Gate.MayUseSite(c.caller, c.Param("site"), true); err != nil {
			return err
		}
		var chunk logimport.Chunk
		if err := c.decode(&chunk); err != nil {
			return err
		}
		if err := chunk.Check(); err != nil {
			return err
		}
		site, err := a.Sites.GetLatest(c.ctx, c.Param("site"))
		created := err != nil && fault.Of(err).Code == wire.CodeUnknownSite && a.Gate.MayAdminister(c.caller) == nil
		if created {
			site, err = a.Sites.Put(c.ctx, c.Param("site"), sites.Patch{})
		}
		if err != nil {
			return err
		}
		outcome, err := importer.Import(c.ctx, site, &chunk)
		if err != nil {
			return err
		}
		return c.answer(echo.Map{"created": created, "counted": outcome.Counted, "known": outcome.Known, "bots": outcome.Bots})
	}
}
