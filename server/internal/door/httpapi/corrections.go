package httpapi

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/server/internal/analytics/pageviews"
)

func (a *API) listStarting(c siteCall) error {
	values, err := a.Traffic.StartingValues(c.ctx, c.site)
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"starting": values})
}

func (a *API) putStarting(c siteCall) error {
	var value pageviews.Starting
	if err := c.decode(&value); err != nil {
		return err
	}
	value, err := a.Gate.SetStarting(c.ctx, c.caller, c.site, value)
	if err != nil {
		return err
	}
	return c.answer(value)
}

func (a *API) mergePages(c siteCall) error {
	var pages struct {
		From string `json:"from"`
		Into string `json:"into"`
	}
	err := c.decode(&pages)
	switch {
	case err != nil:
		return err
	case pages.From == "":
		return required("from")
	case pages.Into == "":
		return required("into")
	}
	if pages.From, pages.Into, err = a.Gate.MergePages(c.ctx, c.caller, c.site, pages.From, pages.Into); err != nil {
		return err
	}
	return c.answer(pages)
}

// allowLongWork is for work that can take longer on a large site than the server gives an answer.
func (c *call) allowLongWork() {
	_ = http.NewResponseController(c.Response()).SetWriteDeadline(time.Now().Add(time.Hour)) // a failure loses only the answer
}

func (a *API) discardDay(c siteCall) error {
	c.allowLongWork()
	views, err := a.Gate.DiscardDay(c.ctx, c.caller, c.site, c.Param("date"))
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"date": c.Param("date"), "views": views})
}
