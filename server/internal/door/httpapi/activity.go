package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/analytics/users"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
)

const idempotencyHeader = "Idempotency-Key"

// use is what a route does with a site's users.
type use struct {
	writes bool
	// own lets a signed-in user call it about themselves.
	own bool
}

// addActivityRoutes adds the routes of docs/guides/check-ins.md.
func (a *API) addActivityRoutes(e *echo.Echo, reports line) {
	site, edits := e.Group("/v1/sites/:site"), newLine(reportsAtOnce)
	site.POST("/checkins", a.forUse(use{writes: true, own: true}, a.checkIn))
	site.DELETE("/checkins", a.forUse(use{writes: true, own: true}, a.undoCheckIn))
	site.GET("/checkins", a.forUse(use{own: true}, a.didCheckIn))
	// Users have a line of their own, so that they cannot keep an owner waiting.
	calendars := newLine(reportsAtOnce)
	site.GET("/calendar", a.forUse(use{own: true}, func(c siteCall) error {
		if c.caller.User() != "" {
			return calendars.serve(a.calendar)(c)
		}
		return reports.serve(a.calendar)(c)
	}))
	site.POST("/activity", a.forUse(use{writes: true}, edits.serve(a.backfill)))
	site.DELETE("/users", a.forUse(use{writes: true}, edits.serve(a.erase)))
	site.GET("/activity", a.forUse(use{}, reports.serve(a.listEvents)))
	site.GET("/active", a.forUse(use{}, reports.serve(a.active)))
	site.POST("/query", a.forUse(use{}, reports.serve(a.selectUsers)))
	site.GET("/retention", a.forUse(use{}, reports.serve(a.retention)))
}

func (a *API) forUse(u use, handle func(siteCall) error) echo.HandlerFunc {
	return a.identified(func(c *call) error {
		site, err := a.siteFor(c, u)
		if err != nil {
			return err
		}
		return siteCall{call: c, site: site}.serve(handle)
	})
}

func (a *API) siteFor(c *call, u use) (*sites.Site, error) {
	id := c.Param("site")
	if u.own && c.caller.User() != "" {
		site, err := a.Gate.MayCheckInSelf(c.ctx, c.caller, id, c.Request().Method == http.MethodDelete)
		if err == nil && u.writes {
			err = a.Gate.ChargeCheckIn(c.caller)
		}
		return site, err
	}
	if err := a.Gate.MayUseSite(c.caller, id, u.writes); err != nil {
		return nil, err
	}
	return a.Sites.Get(c.ctx, id)
}

// userID takes a string, or a JSON integer by its digits. It is empty for nil.
func userID(value any) (string, error) {
	switch id := value.(type) {
	case nil:
		return "", nil
	case string:
		return id, nil
	case json.Number:
		if !strings.ContainsAny(string(id), ".eE") {
			return string(id), nil
		}
	}
	return "", malformed("a user id must be a string or a whole number")
}

// subject returns the user that a call is about, given the one that it names.
func (c siteCall) subject(named string) (string, error) {
	own := c.caller.User()
	if own != "" && named != "" && named != own {
		return "", fault.New(wire.CodeForbidden, "a signed-in user may name no one else")
	} else if own == "" && named == "" {
		return "", required("user")
	}
	return cmp.Or(own, named), nil
}

func (c siteCall) event() string { return cmp.Or(c.query.Get("event"), users.DefaultEvent) }

func (c siteCall) today() string { return c.site.DayOf(time.Now()) }

func (c siteCall) checkOwnDate(date string) error {
	if c.caller.User() != "" && date != "" && date != c.today() {
		return fault.New(wire.CodeForbidden, "a signed-in user may change only today")
	}
	return nil
}

func (a *API) checkIn(c siteCall) error {
	var body struct {
		User        any
		Event, Date string
		RequestID   string `json:"request_id"`
	}
	if c.Request().ContentLength != 0 {
		if err := c.decode(&body); err != nil {
			return err
		}
	}
	named, err := userID(body.User)
	if err != nil {
		return err
	}
	user, err := c.subject(named)
	if err = cmp.Or(err, c.checkOwnDate(body.Date)); err != nil {
		return err
	}
	checkIn := users.CheckIn{
		User: user, Event: cmp.Or(body.Event, users.DefaultEvent), Day: body.Date,
		RequestID: cmp.Or(body.RequestID, c.Request().Header.Get(idempotencyHeader)), ByUser: c.caller.User() != "",
	}
	first, date, err := a.Activity.CheckIn(c.ctx, c.site, checkIn, c.today())
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"first": first, "date": date})
}

func (a *API) undoCheckIn(c siteCall) error {
	user, err := c.subject(c.query.Get("user"))
	if err = cmp.Or(err, c.checkOwnDate(c.query.Get("date"))); err != nil {
		return err
	}
	existed, err := a.Activity.Undo(c.ctx, c.site, user, c.event(), cmp.Or(c.query.Get("date"), c.today()))
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"existed": existed})
}

func (a *API) backfill(c siteCall) error {
	var body struct {
		Event string
		Days  []struct {
			Date  string
			Users []any
		}
	}
	if err := c.decode(&body); err != nil {
		return err
	} else if body.Days == nil {
		return required("days")
	}
	usersByDay := map[string][]string{}
	for _, day := range body.Days {
		users := usersByDay[day.Date]
		for _, value := range day.Users {
			user, err := userID(value)
			if err != nil {
				return err
			}
			users = append(users, user)
		}
		usersByDay[day.Date] = users
	}
	added, err := a.Activity.Backfill(c.ctx, c.site, cmp.Or(body.Event, users.DefaultEvent), usersByDay)
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"added": added})
}

func (a *API) erase(c siteCall) error {
	user, err := c.subject(c.query.Get("user"))
	if err != nil {
		return err
	}
	a.Online.Expel(c.site, user)
	existed, err := a.Activity.Erase(c.ctx, c.site, user)
	a.Online.Expel(c.site, user) // a socket that opened meanwhile holds the old bit
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"existed": existed})
}
