package httpapi

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/observe/metrics"
)

// These codes are HTTP's alone.
const (
	codeChanged  wire.Code = "precondition_failed"
	codeInternal wire.Code = "internal"
)

var errEncoding = fault.New(codeInternal, "the server cannot encode its answer; its log has the cause")

func statusOf(failure *fault.Error) int {
	switch failure.Code {
	case wire.CodeUnauthorized, wire.CodeCredentialsExpired:
		return http.StatusUnauthorized
	case wire.CodeForbidden, wire.CodeOriginNotAllowed:
		return http.StatusForbidden
	case wire.CodeNotFound, wire.CodeUnknownSite:
		return http.StatusNotFound
	case wire.CodeWrongType:
		return http.StatusConflict
	case codeChanged:
		return http.StatusPreconditionFailed
	case codeInternal:
		return http.StatusInternalServerError
	case wire.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case wire.CodeOverBudget, wire.CodeOverQuota:
		return http.StatusTooManyRequests
	}
	if failure.Transient() {
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func (a *API) answerError(err error, c echo.Context) {
	request := c.Request()
	if c.Response().Committed {
		return
	}
	failure := fault.Of(err)
	status := statusOf(failure)
	switch {
	case errors.Is(err, echo.ErrNotFound):
		status, failure = http.StatusNotFound, fault.New(wire.CodeNotFound, "there is no route %.80q", request.URL.Path)
	case errors.Is(err, echo.ErrMethodNotAllowed):
		status, failure = http.StatusMethodNotAllowed, fault.New(wire.CodeUnsupported, "%.80q does not take %.20s", request.URL.Path, request.Method)
	case failure.Code == codeInternal:
		a.Log.Error("an answer cannot be encoded", "route", c.Path(), "error", err)
	case failure.Code == wire.CodeStorageFailed && request.Context().Err() == nil:
		a.Log.Error("storage failed", "route", c.Path(), "error", err)
	}
	a.Metrics.Refused(metrics.HTTP, failure.Code)
	switch status {
	case http.StatusUnauthorized:
		c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
	case http.StatusServiceUnavailable:
		c.Response().Header().Set(echo.HeaderRetryAfter, "1")
	}
	// Writing fails only when the client has left.
	_ = c.JSON(status, echo.Map{"error": echo.Map{"code": failure.Code, "message": failure.Message}})
}

func malformed(format string, arguments ...any) error {
	return fault.New(wire.CodeMalformed, format, arguments...)
}

func required(field string) error { return malformed("%s is required", field) }
