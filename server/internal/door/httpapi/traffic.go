package httpapi

import (
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
)

const (
	reportsAtOnce  = 4
	reportsWaiting = 64
	reportPatience = 10 * time.Second
	maxReportText  = 4096
)

// siteCall is a call about a site that its caller may see.
type siteCall struct {
	*call
	site *sites.Site
}

// addTrafficRoutes adds the routes of docs/guides/reports.md.
func (a *API) addTrafficRoutes(e *echo.Echo, reports line) {
	site := func(path string) string { return "/v1/sites/:site/" + path }
	// Each kind of work has its own line, so that strangers cannot keep an owner waiting.
	publicReports, edits := newLine(reportsAtOnce), newLine(1)
	e.GET(site("stats"), a.forAnyone(func(c siteCall) error {
		if c.caller.Anonymous() {
			return publicReports.serve(a.stats)(c)
		}
		return reports.serve(a.stats)(c)
	}))
	e.GET(site("counts"), a.forAnyone(a.counts))
	e.Match([]string{http.MethodGet, http.MethodHead}, site("badge.svg"), a.forAnyone(a.badge))
	for _, table := range topTables {
		e.GET(site(table.name), a.forOwner(reports.serve(a.top(table))))
	}
	e.GET(site("online"), a.forOwner(a.onlineNow))
	e.GET(site("starting"), a.forOwner(reports.serve(a.listStarting)))
	e.PUT(site("starting"), a.forOwner(a.putStarting))
	e.POST(site("merge"), a.forOwner(edits.serve(a.mergePages)))
	e.DELETE(site("days/:date"), a.forOwner(edits.serve(a.discardDay)))
}

func (a *API) forOwner(handle func(siteCall) error) echo.HandlerFunc {
	return a.identified(func(c *call) error {
		method := c.Request().Method
		writes := method != http.MethodGet && method != http.MethodHead
		site, err := a.Gate.SiteFor(c.ctx, c.caller, c.Param("site"), writes)
		if err != nil {
			return err
		}
		return siteCall{call: c, site: site}.serve(handle)
	})
}

// forAnyone is forOwner, but asks again as an unidentified caller for a request that shows no token.
func (a *API) forAnyone(handle func(siteCall) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		request, owner := c.Request(), false
		refusal := a.forOwner(func(c siteCall) error {
			owner = true
			return handle(c)
		})(c)
		if owner || request.Header.Get(echo.HeaderAuthorization) != "" {
			return refusal
		}
		query, err := url.ParseQuery(request.URL.RawQuery)
		if err != nil {
			return refusal
		}
		public := &call{Context: c, ctx: request.Context(), caller: access.Unidentified(), query: query}
		site, err := a.Gate.MayReadFigures(public.ctx, public.caller, c.Param("site"))
		if err != nil {
			return err
		}
		return siteCall{public, site}.serve(handle)
	}
}

func (c siteCall) serve(handle func(siteCall) error) error {
	for name, values := range c.query {
		for _, value := range values {
			if len(value) > maxReportText {
				return fault.New(wire.CodeTooLarge, "%.40s may be at most %d bytes", name, maxReportText)
			}
		}
	}
	return handle(c)
}

// line bounds the calls that are served at once, and those that wait.
type line struct{ admitted, serving chan struct{} }

func newLine(atOnce int) line {
	return line{make(chan struct{}, atOnce+reportsWaiting), make(chan struct{}, atOnce)}
}

func (l line) serve(handle func(siteCall) error) func(siteCall) error {
	busy := fault.New(wire.CodeBusy, "too many reports or edits are under way")
	return func(c siteCall) error {
		select {
		case l.admitted <- struct{}{}:
			defer func() { <-l.admitted }()
		default:
			return busy
		}
		select {
		case l.serving <- struct{}{}:
			defer func() { <-l.serving }()
			return handle(c)
		case <-time.After(reportPatience):
		case <-c.ctx.Done():
		}
		return busy
	}
}
