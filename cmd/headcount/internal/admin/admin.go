// Package admin calls the server's import routes. Their requests are idempotent, so it retries
// for as long as the server is unreachable or busy.
package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	retryPause = 250 * time.Millisecond
	// requestTimeout is the time that the server gives a request to arrive.
	requestTimeout = time.Minute
	maxResponse    = 4 << 20
)

// Server is a Headcount server.
type Server struct {
	URL, Token string
	// Timeout is how long to go on trying a server that is away or busy.
	Timeout time.Duration
}

// Refusal is the server's response to a request that it does not accept.
type Refusal struct{ Code, Message string }

func (r *Refusal) Error() string {
	return fmt.Sprintf("the server refused the import: %s (%s)", r.Message, r.Code)
}

// Post sends JSON and decodes the response. It calls body again for each retry.
func (s Server) Post(ctx context.Context, path string, body func() any, result any) error {
	return s.call(ctx, http.MethodPost, path, body, result)
}

// Get decodes what is at a path.
func (s Server) Get(ctx context.Context, path string, result any) error {
	return s.call(ctx, http.MethodGet, path, func() any { return nil }, result)
}

// Put sends JSON and decodes the response.
func (s Server) Put(ctx context.Context, path string, body, result any) error {
	return s.call(ctx, http.MethodPut, path, func() any { return body }, result)
}

func (s Server) call(ctx context.Context, method, path string, body func() any, result any) error {
	var deadline time.Time
	for {
		retry, err := s.try(ctx, method, path, body(), result)
		if deadline.IsZero() {
			deadline = time.Now().Add(s.Timeout)
		}
		if !retry || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPause):
		}
	}
}

func (s Server) try(ctx context.Context, method, path string, body, result any) (retry bool, err error) {
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return false, err
		}
	}
	server, err := url.Parse(s.URL)
	if err != nil {
		return false, err
	}
	server.Scheme = strings.Replace(server.Scheme, "ws", "http", 1)
	path, server.RawQuery, _ = strings.Cut(path, "?")
	ctx, cancel := context.WithTimeout(ctx, max(s.Timeout, requestTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, server.JoinPath(path).String(), bytes.NewReader(content))
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return true, fmt.Errorf("cannot reach the server: %w", err)
	}
	defer func() { _ = response.Body.Close() }()

	if content, err = io.ReadAll(io.LimitReader(response.Body, maxResponse)); err != nil {
		return true, fmt.Errorf("cannot reach the server: %w", err)
	}
	if response.StatusCode == http.StatusOK && json.Unmarshal(content, result) == nil {
		showWarnings(content)
		return false, nil
	}
	retry = response.StatusCode >= http.StatusInternalServerError
	var refusal struct{ Error *Refusal }
	if json.Unmarshal(content, &refusal) == nil && refusal.Error != nil {
		return retry, refusal.Error
	}
	return retry, fmt.Errorf("the server answered %s, without the import's results", response.Status)
}
