package fromredis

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

	"github.com/headcount/headcount/core/wire"
)

const (
	retryPause = 250 * time.Millisecond
	// requestTimeout is the time that the server gives a request to arrive.
	requestTimeout = time.Minute
	maxAnswer      = 4 << 20
)

// Target is a Headcount server.
type Target struct {
	URL, Token string
	// Timeout is how long to go on trying a server that is away or busy.
	Timeout time.Duration
}

// entry and result are the elements of POST /v1/import.
type entry struct {
	Key    []byte `json:"key_base64"`
	Type   string `json:"type"`
	Data   []byte `json:"data_base64,omitempty"`
	Length int64  `json:"length,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Value  int64  `json:"value,omitempty"`
	TTL    int64  `json:"ttl_ms,omitempty"`
}

type result struct {
	Size   int64    `json:"size"`
	Merged bool     `json:"merged"`
	Error  *refusal `json:"error"`
}

type refusal struct {
	Code    wire.Code `json:"code"`
	Message string    `json:"message"`
}

// send tries until it has a result for each entry, which is safe since a repeat changes nothing.
// It asks for the entries at each try, because their TTLs run on.
func (t Target) send(ctx context.Context, entries func() []entry) ([]result, error) {
	var giveUp time.Time
	for {
		results, again, err := t.post(ctx, entries())
		if giveUp.IsZero() {
			giveUp = time.Now().Add(t.Timeout)
		}
		if !again || time.Now().After(giveUp) {
			return results, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(retryPause):
		}
	}
}

func (t Target) post(ctx context.Context, entries []entry) (results []result, again bool, err error) {
	body, err := json.Marshal(map[string]any{"keys": entries})
	if err != nil {
		return nil, false, err
	}
	server, err := url.Parse(t.URL)
	if err != nil {
		return nil, false, err
	}
	server.Scheme = strings.Replace(server.Scheme, "ws", "http", 1)
	ctx, cancel := context.WithTimeout(ctx, max(t.Timeout, requestTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.JoinPath("v1/import").String(), bytes.NewReader(body))
	if err != nil {
		return nil, false, err
	}
	request.Header.Set("Authorization", "Bearer "+t.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, true, fmt.Errorf("cannot reach the server: %w", err)
	}
	defer func() { _ = response.Body.Close() }()

	var answer struct {
		Results []result `json:"results"`
		Error   *refusal `json:"error"`
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, true, fmt.Errorf("cannot reach the server: %w", err)
	}
	again = response.StatusCode >= http.StatusInternalServerError
	switch err := json.Unmarshal(content, &answer); {
	case err == nil && answer.Error != nil:
		return nil, again, fmt.Errorf("the server refused the import: %s (%s)", answer.Error.Message, answer.Error.Code)
	case err != nil || response.StatusCode != http.StatusOK || len(answer.Results) != len(entries):
		return nil, again, fmt.Errorf("the server answered %s, without the import's results", response.Status)
	}
	return answer.Results, false, nil
}
