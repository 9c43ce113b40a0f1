package api

import (
	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/metrics"
)

func (a *API) addMonitoringRoutes(e *echo.Echo) {
	e.GET("/metrics", echo.WrapHandler(a.Meter))
	e.GET("/v1/status", a.identified(a.serverStatus))
}

type serverStatus struct {
	metrics.Summary
	Ready bool `json:"ready"`
	// Reason says why the server is not ready.
	Reason   string   `json:"reason,omitempty"`
	Warnings []string `json:"warnings"`
}

func (a *API) serverStatus(c *call) error {
	if err := a.Gate.MayAdminister(c.caller); err != nil {
		return err
	}
	summary, err := a.Meter.Summarize()
	if err != nil {
		return err
	}
	status := serverStatus{Summary: summary, Ready: true, Warnings: []string{}}
	if err := a.Store.Ready(c.ctx); err != nil {
		status.Ready, status.Reason = false, fault.Of(err).Message
	}
	return c.answer(status)
}
