package httpapi

import (
	"context"
	_ "embed" // for openAPI
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/observe/metrics"
)

//go:embed openapi.yaml
var openAPI []byte

func (a *API) addMonitoringRoutes(e *echo.Echo) {
	e.GET("/metrics", echo.WrapHandler(a.Metrics))
	e.GET("/v1/status", a.forAdmin(a.serverStatus))
	e.GET("/v1/openapi.yaml", func(c echo.Context) error { return c.Blob(http.StatusOK, "application/yaml", openAPI) })
}

type serverStatus struct {
	metrics.Summary
	Ready bool `json:"ready"`
	// Reason says why the server is not ready.
	Reason string `json:"reason,omitempty"`
	// Warnings is there even when it is empty. answer fills it.
	Warnings []string `json:"warnings"`
}

func (a *API) health(c echo.Context) error {
	if err := a.Failure(); err != nil {
		return err
	}
	return c.JSON(http.StatusOK, echo.Map{"status": "ok"})
}

func (a *API) readiness(ctx context.Context) error {
	if a.Stopping.Load() {
		return fault.New(wire.CodeBusy, "the server is stopping")
	}
	return a.Ready(ctx)
}

func (a *API) serverStatus(c *call) error {
	summary, err := a.Metrics.Summarize()
	if err != nil {
		return err
	}
	status := serverStatus{Summary: summary, Ready: true, Warnings: []string{}}
	if warning := a.proxyWatch.Warning(); warning != "" {
		c.query.warn("%s", warning)
	}
	if err := a.readiness(c.ctx); err != nil {
		status.Ready, status.Reason = false, fault.Of(err).Message
	}
	return c.answer(status)
}
