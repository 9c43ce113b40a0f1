package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Download passes the response body of a GET to use. It does not retry, and times out only when no bytes arrive.
func (s Server) Download(ctx context.Context, path string, use func(io.Reader) error) error {
	server, err := url.Parse(s.URL)
	if err != nil {
		return err
	}
	server.Scheme = strings.Replace(server.Scheme, "ws", "http", 1)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body := &idleTimeoutBody{idleTimeout: max(s.Timeout, requestTimeout)}
	body.stall = time.AfterFunc(body.idleTimeout, func() { cancel(fmt.Errorf("the server sent nothing for %v", body.idleTimeout)) })
	defer body.stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath(path).String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	body.source = response.Body
	if response.StatusCode != http.StatusOK {
		var refusal struct{ Error *Refusal }
		if json.NewDecoder(io.LimitReader(body, maxResponse)).Decode(&refusal) == nil && refusal.Error != nil {
			return fmt.Errorf("the server refused: %s (%s)", refusal.Error.Message, refusal.Error.Code)
		}
		return fmt.Errorf("the server answered %s", response.Status)
	}
	if err = use(body); body.err != nil {
		return fmt.Errorf("the download broke off: %w", body.err)
	}
	return err
}

// idleTimeoutBody times only the waits for the server, and not the pauses of its own reader.
type idleTimeoutBody struct {
	source      io.Reader
	idleTimeout time.Duration
	stall       *time.Timer
	err         error
}

func (b *idleTimeoutBody) Read(into []byte) (int, error) {
	b.stall.Reset(b.idleTimeout)
	defer b.stall.Stop()
	n, err := b.source.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
