package httpapi

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/server/internal/analytics/pageviews"
)

const (
	maxTopRows    = 100_000
	maxTopOffset  = 1_000_000
	maxOnlineRows = 1_000
)

// addTrafficRoutes adds the routes of docs/guides/reports.md.
func (a *API) addTrafficRoutes(e *echo.Echo, reports queue) {
	site := func(path string) string { return "/v1/sites/:site/" + path }
	// Each kind of work has its own queue, so that the public cannot keep an owner waiting.
	publicReports, edits := newQueue(reportsAtOnce), newQueue(1)
	e.GET(site("stats"), a.forAnyone(func(c siteCall) error {
		if c.caller.Anonymous() {
			return publicReports.serve(a.stats)(c)
		}
		return reports.serve(a.stats)(c)
	}))
	e.GET(site("counts"), a.forAnyone(a.counts))
	e.POST(site("counts"), a.forAnyone(a.countsOfPaths(newQueue(reportsAtOnce))))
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

type topTable struct {
	name, column string
	dimension    pageviews.Dimension
}

var topTables = []topTable{{"pages", "path", pageviews.Pages}, {"referrers", "host", pageviews.Referrers}, {"events", "name", pageviews.Events}}

func (a *API) stats(c siteCall) error {
	query := pageviews.StatsQuery{Dates: c.dates(), By: c.query.first("by")}
	for _, path := range c.query.all("path") {
		if strings.TrimSpace(path) != "" {
			query.Paths = append(query.Paths, path)
		}
	}
	if err := a.Gate.MayAskStats(c.caller, query); err != nil {
		return err
	}
	asCSV, err := c.wantsCSV()
	if err != nil {
		return err
	}
	stats, err := a.Traffic.Stats(c.ctx, c.site, query)
	if err != nil {
		return err
	}
	if asCSV && query.By == "" {
		return c.answerCSV("stats", "start", []pageviews.Row{{Name: stats.From, Figures: stats.Figures}})
	} else if asCSV {
		return c.answerSeriesCSV(stats)
	}
	online := a.OnlineVisitors.Online(c.site.ID, "")
	if query.Paths != nil {
		online = a.Figures.OnlineOn(c.site.ID, stats.Pages)
	}
	return c.answer(struct {
		pageviews.Stats
		Online int `json:"online"`
	}{stats, online})
}

// answerSeriesCSV can add rows for the views that are in no bucket, so that the column adds up to the total.
func (c siteCall) answerSeriesCSV(stats pageviews.Stats) error {
	withRest, err := c.either("rest", "false", "true")
	if err != nil {
		return err
	}
	records, removed := [][]string{{"start", "visitors", "views"}}, stats.Views-stats.StartingViews
	for _, bucket := range stats.Series {
		records, removed = append(records, cells(bucket.Start, bucket.Visitors, bucket.Views)), removed-bucket.Views
	}
	if withRest && stats.Incomplete && removed > 0 {
		records = append(records, cells("(days no longer kept)", "", removed))
	}
	if withRest && stats.StartingViews > 0 {
		records = append(records, cells("(starting values)", "", stats.StartingViews))
	}
	return c.writeCSV("stats", records)
}

func (c siteCall) topQuery(asCSV bool) (query pageviews.TopQuery, err error) {
	query.Dates, query.Search = c.dates(), c.query.first("search")
	usual := int64(100)
	if asCSV {
		usual = maxTopRows
	}
	if query.Limit, err = c.optionalNumber("limit", usual, 1, maxTopRows); err != nil {
		return query, err
	}
	if query.Offset, err = c.optionalNumber("offset", 0, 0, maxTopOffset); err != nil {
		return query, err
	}
	query.ByViews, err = c.either("sort", "visitors", "views")
	return query, err
}

func (a *API) top(table topTable) func(siteCall) error {
	return func(c siteCall) error {
		asCSV, err := c.wantsCSV()
		if err != nil {
			return err
		}
		query, err := c.topQuery(asCSV)
		if err != nil {
			return err
		}
		top, err := a.Traffic.Top(c.ctx, c.site, table.dimension, query)
		if err != nil {
			return err
		} else if asCSV {
			return c.answerCSV(table.name, table.column, top.Rows)
		}
		rows := make([]echo.Map, len(top.Rows))
		for i, row := range top.Rows {
			rows[i] = echo.Map{table.column: row.Name, "visitors": row.Visitors, "views": row.Views}
			if table.dimension == pageviews.Pages {
				rows[i]["online"] = a.OnlineVisitors.Online(c.site.ID, row.Name)
			}
		}
		answer := echo.Map{
			table.name: rows, "total": top.Total, "from": top.From, "to": top.To,
			"standard_error": top.StandardError, "overcounts": top.Overcounts, "incomplete": top.Incomplete,
		}
		if top.StartingViews > 0 {
			answer["starting_views"] = top.StartingViews
		}
		if top.KeptFrom != "" {
			answer["kept_from"] = top.KeptFrom
		}
		return c.answer(answer)
	}
}

func (c siteCall) answerCSV(report, column string, rows []pageviews.Row) error {
	records := [][]string{{column, "visitors", "views"}}
	for _, row := range rows {
		records = append(records, cells(row.Name, row.Visitors, row.Views))
	}
	return c.writeCSV(report, records)
}

func (a *API) onlineNow(c siteCall) error {
	limit, err := c.optionalNumber("limit", 100, 1, maxOnlineRows)
	if err != nil {
		return err
	}
	pages := []any{}
	for _, page := range a.OnlineVisitors.Pages(c.site.ID, limit) {
		pages = append(pages, page)
	}
	return c.answer(echo.Map{"online": a.OnlineVisitors.Online(c.site.ID, ""), "pages": pages})
}
