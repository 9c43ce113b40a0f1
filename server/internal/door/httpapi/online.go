package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	// streamHeartbeat is under the minute after which proxies commonly drop a quiet answer.
	streamHeartbeat    = 25 * time.Second
	streamWriteTimeout = 10 * time.Second

	maxNamedUsers  = 1000
	maxMarkSeconds = 3600
)

// addOnlineRoutes adds the routes of docs/guides/who-is-online.md.
func (a *API) addOnlineRoutes(e *echo.Echo) {
	e.GET("/v1/sites/:site/users/online", a.forOwner(a.onlineUsers))
	e.GET("/v1/sites/:site/users/online/events", a.forOwner(a.streamOnlineUsers))
	e.POST("/v1/sites/:site/users/online", a.forOwner(a.markOnline))
	e.POST("/v1/sites/:site/users/online/query", a.withAccess(routeAccess{}, a.whoIsOnline))
}

func namedUsers(values []any) (users []string, err error) {
	if values == nil {
		return nil, required("users")
	} else if len(values) > maxNamedUsers {
		return nil, fault.New(wire.CodeTooLarge, "users may have at most %d ids", maxNamedUsers)
	}
	users = make([]string, len(values))
	for i, value := range values {
		if users[i], err = userID(value); err != nil {
			return nil, err
		}
	}
	return users, nil
}

func (a *API) markOnline(c siteCall) error {
	var body struct {
		Users   []any
		Seconds json.Number
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	users, err := namedUsers(body.Users)
	if err != nil {
		return err
	}
	seconds, err := wholeNumber("seconds", string(body.Seconds), 1, maxMarkSeconds)
	if err != nil {
		return err
	}
	if err := a.Gate.MarkOnline(c.ctx, c.caller, c.site, users, time.Duration(seconds)*time.Second); err != nil {
		return err
	}
	return c.answer(echo.Map{"count": a.OnlineUsers.Count(c.site.ID)})
}

func (a *API) whoIsOnline(c siteCall) error {
	var body struct{ Users []any }
	if err := c.decode(&body); err != nil {
		return err
	}
	users, err := namedUsers(body.Users)
	if err != nil {
		return err
	}
	online, err := a.OnlineUsers.Among(c.site, users)
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"count": len(online), "users": online})
}

func (a *API) onlineUsers(c siteCall) error {
	limit, err := wholeNumber("limit", cmp.Or(c.query.first("limit"), defaultPage), 1, maxPage)
	if err != nil {
		return err
	}
	from, err := strconv.ParseUint(cmp.Or(c.query.first("after"), "0"), 10, 32)
	if err != nil {
		return malformed("after must be the next cursor of an earlier page")
	}
	users, next := a.OnlineUsers.List(c.site.ID, uint32(from), int(limit))
	if asCSV, err := c.wantsCSV(); err != nil {
		return err
	} else if asCSV {
		records := [][]string{{"user"}}
		for _, user := range users {
			records = append(records, []string{user})
		}
		return c.writeCSV("online", records)
	}
	answer := echo.Map{"count": a.OnlineUsers.Count(c.site.ID), "users": users}
	if next != 0 {
		answer["next"] = strconv.FormatUint(uint64(next), 10)
	}
	if c.query.values.Has("user") {
		if offset, known, err := a.Activity.Offset(c.ctx, c.site, c.query.first("user")); err != nil {
			return err
		} else if known {
			answer["offset"] = offset
		}
		answer["online"] = a.OnlineUsers.Has(c.site, c.query.first("user"))
	}
	return c.answer(answer)
}

func (a *API) streamOnlineUsers(c siteCall) error {
	events, stop, err := a.OnlineUsers.Listen(c.site.ID)
	if err != nil {
		return err
	}
	defer stop()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer c.caller.AfterEnd(func(error) { cancel() })()
	if secret, ok := sessionOf(c.Request()); ok {
		go func() {
			a.Gate.AwaitSessionEnd(ctx, secret)
			cancel()
		}()
	}

	response := c.Response()
	response.Header().Set(echo.HeaderContentType, "text/event-stream")
	response.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(response.Writer)
	for text := ": listening\n\n"; ctx.Err() == nil; {
		// After a failure here, the write fails too.
		_ = control.SetWriteDeadline(time.Now().Add(streamWriteTimeout))
		if _, err := io.WriteString(response, text); err != nil {
			return err
		}
		if len(events) == 0 {
			_ = control.Flush()
		}
		select {
		case event, open := <-events:
			if !open {
				cancel()
			}
			data, _ := json.Marshal(echo.Map{"user": event.User})
			text = fmt.Sprintf("event: %s\ndata: %s\n\n", event.Kind, data)
		case <-time.After(streamHeartbeat):
			text = ":\n\n"
		case <-ctx.Done():
		}
	}
	// The stream's last chunk needs time too.
	return control.SetWriteDeadline(time.Now().Add(streamWriteTimeout))
}
