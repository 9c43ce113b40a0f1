// Package admin calls the server's import routes. A repeat of their requests changes nothing, so
// it tries again for as long as the server is away or busy.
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
	maxAnswer      = 4 << 20
)

// Server is a Headcount server.
type Server struct {
	URL, Token string
	// Timeout is how long to go on trying a server that is away or busy.
	Timeout time.Duration
}

// Refusal is the server's answer to a request that it does not accept.
type Refusal struct{ Code, Message string }

func (r *Refusal) Error() string {
	return fmt.Sprintf("the server refused the import: %s (%s)", r.Message, r.Code)
}

// Post sends JSON and decodes the answer. It asks for the body at each try.
func (s Server) Post(ctx context.Context, path string, body func() any, answer any) error {
	return s.call(ctx, http.MethodPost, path, body, answer)
}

// Get decodes what is at a path.
func (s Server) Get(ctx context.Context, path string, answer any) error {
	return s.call(ctx, http.MethodGet, path, func() any { return nil }, answer)
}

// Put sends JSON and decodes the answer.
func (s Server) Put(ctx context.Context, path string, body, answer any) error {
	return s.call(ctx, http.MethodPut, path, func() any { return body }, answer)
}

func (s Server) call(ctx context.Context, method, path string, body func() any, answer any) error {
	var giveUp time.Time
	for {
		again, err := s.try(ctx, method, path, body(), answer)
		if giveUp.IsZero() {
			giveUp = time.Now().Add(s.Timeout)
		}
		if !again || time.Now().After(giveUp) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPause):
		}
	}
}

func (s Server) try(ctx context.Context, method, path string, body, answer any) (again bool, err error) {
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

	if content, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer)); err != nil {
		return true, fmt.Errorf("cannot reach the server: %w", err)
	}
	if response.StatusCode == http.StatusOK && json.Unmarshal(content, answer) == nil {
		return false, nil
	}
	again = response.StatusCode >= http.StatusInternalServerError
	var refusal struct{ Error *Refusal }
	if json.Unmarshal(content, &refusal) == nil && refusal.Error != nil {
		return again, refusal.Error
	}
	return again, fmt.Errorf("the server answered %s, without the import's results", response.Status)
}
