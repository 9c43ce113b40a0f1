// Package userjwt checks the JWTs with which a site's backend vouches for its users.
//
// Each site has a secret of its own, so no JWT works on two sites. Only HS256 is taken, and nothing
// in a JWT is believed before its signature is.
package userjwt

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/headcount/headcount/server/internal/store"
)

const (
	recordPrefix  = "secret/"
	recordVersion = 1
)

// Secret is a site's signing key. The bytes of its text are the key.
type Secret struct {
	Text    string    `json:"secret"`
	Created time.Time `json:"created"`
	// PreviousUntil is when the secret before this one stops working, if it has not yet.
	PreviousUntil time.Time `json:"previous_until,omitzero"`
}

type record struct {
	Version int `json:"version"`
	Secret
	Previous string `json:"previous,omitempty"`
}

// accepted returns the texts that may sign now.
func (r record) accepted() []string {
	switch {
	case r.Text == "":
		return nil
	case r.Previous == "":
		return []string{r.Text}
	}
	return []string{r.Text, r.Previous}
}

// Secrets keeps the secrets of all sites in a store.
type Secrets struct{ store store.Store }

// New returns the secrets in a store.
func New(records store.Store) *Secrets { return &Secrets{store: records} }

// load leaves out a previous secret whose grace is over. It also returns the stored bytes, or nil.
func (s *Secrets) load(ctx context.Context, site string) (stored record, value []byte, err error) {
	if value, err = s.store.Record(ctx, recordPrefix+site); err != nil || value == nil {
		return record{}, nil, err
	}
	if json.Unmarshal(value, &stored) != nil || stored.Version != recordVersion {
		return record{}, nil, fmt.Errorf("the record of the secret of site %q is not of version %d", site, recordVersion)
	}
	if !time.Now().Before(stored.PreviousUntil) {
		stored.Previous, stored.PreviousUntil = "", time.Time{}
	}
	return stored, value, nil
}

func newRecord() record {
	var key [32]byte
	_, _ = rand.Read(key[:]) // it never fails
	return record{Version: recordVersion, Secret: Secret{Text: hex.EncodeToString(key[:]), Created: time.Now().UTC().Truncate(time.Millisecond)}}
}

func (s *Secrets) swap(ctx context.Context, site string, old []byte, next record) (bool, error) {
	value, _ := json.Marshal(next)
	return s.store.Swap(ctx, recordPrefix+site, old, value)
}

// Get returns a site's secret, and makes one if there is none.
func (s *Secrets) Get(ctx context.Context, site string) (Secret, error) {
	for {
		stored, old, err := s.load(ctx, site)
		if err != nil || old != nil {
			return stored.Secret, err
		}
		if _, err := s.swap(ctx, site, nil, newRecord()); err != nil {
			return Secret{}, err
		}
	}
}

// Rotate gives a site a new secret. The one that it replaces works for grace more, and any older
// one stops at once.
func (s *Secrets) Rotate(ctx context.Context, site string, grace time.Duration) (Secret, error) {
	for {
		stored, old, err := s.load(ctx, site)
		if err != nil {
			return Secret{}, err
		}
		next := newRecord()
		if old != nil && grace > 0 {
			next.Previous, next.PreviousUntil = stored.Text, next.Created.Add(grace)
		}
		if swapped, err := s.swap(ctx, site, old, next); swapped || err != nil {
			return next.Secret, err
		}
	}
}

// Forget deletes a site's secrets, so that a later site of that id does not inherit them.
func (s *Secrets) Forget(ctx context.Context, site string) error {
	for {
		old, err := s.store.Record(ctx, recordPrefix+site)
		if err != nil || old == nil {
			return err
		}
		if swapped, err := s.store.Swap(ctx, recordPrefix+site, old, nil); swapped || err != nil {
			return err
		}
	}
}
