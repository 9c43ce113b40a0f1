package fromredis

import (
	"context"
	"errors"

	"github.com/headcount/headcount/cmd/headcount/internal/admin"
	"github.com/headcount/headcount/core/wire"
)

// Target is a Headcount server.
type Target admin.Server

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

// send retries until it has a result for each entry, which is safe since an import is idempotent.
// It calls entries again for each retry, because their TTLs keep running down.
func (t Target) send(ctx context.Context, entries func() []entry) ([]result, error) {
	var sent []entry
	var response struct {
		Results []result `json:"results"`
	}
	err := admin.Server(t).Post(ctx, "v1/import", func() any {
		sent = entries()
		return map[string]any{"keys": sent}
	}, &response)
	if err == nil && len(response.Results) != len(sent) {
		return nil, errors.New("the server answered without the import's results")
	}
	return response.Results, err
}
