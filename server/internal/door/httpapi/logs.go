package httpapi

import (
	"context"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	logimport "github.com/headcount/headcount/server/internal/importer/logs"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store/rewrite"
)

func (a *API) logImporter() func(*call) error {
	var oneAtATime sync.Mutex // bounds memory
	count := func(ctx context.Context, site *sites.Site, chunk *logimport.Chunk) (logimport.Outcome, error) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		turn, err := rewrite.Begin(ctx, a.Store, "log/"+site.ID)
		if err != nil {
			return logimport.Outcome{}, err
		}
		return logimport.New(turn, a.Traffic).Count(ctx, site, chunk)
	}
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
		outcome, err := count(c.ctx, site, &chunk)
		if err != nil {
			return err
		}
		return c.answer(echo.Map{"created": created, "counted": outcome.Counted, "known": outcome.Known, "bots": outcome.Bots})
	}
}
