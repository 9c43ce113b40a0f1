package httpapi

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/server/internal/access"
)

func TestABackupThatFailsMidwayDoesNotLookWhole(t *testing.T) {
	t.Parallel()
	a := &API{Gate: new(access.Gate), Log: slog.New(slog.DiscardHandler), Backup: func(body io.Writer) error {
		_, err := body.Write(make([]byte, 100_000))
		return errors.Join(err, errors.New("a table is damaged"))
	}}
	routes, backup := echo.New(), a.backups()
	routes.GET("/", func(c echo.Context) error { return backup(&call{Context: c, caller: access.LoopbackAdmin()}) })
	server := httptest.NewServer(routes)
	defer server.Close()
	response, err := http.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("%s with %d bytes ended in %v", response.Status, len(body), err)
	}
}
