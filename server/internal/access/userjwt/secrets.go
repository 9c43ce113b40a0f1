// Package userjwt checks the JWTs with which a site's backend, or its identity provider, vouches for its users.
//
// A site takes HS256 with a secret of its own, or else the public keys of its provider, and never both.
// Nothing in a JWT is believed before its signature is, and no JWT chooses where keys are fetched from.
package userjwt

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"time"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/eraser"
)

// Secret is a site's signing key. The bytes of its text are the key.
type Secret struct {
	Text    string    `json:"secret"`
	Created time.Time `json:"created"`
	// PreviousUntil is when the secret before this one stops working, if it has not yet.
	PreviousUntil time.Time `json:"previous_until,omitzero"`
}

type record struct {
	Secret
	Previous string `json:"previous,omitempty"`
}

// current leaves out a previous secret whose grace period is over.
func (r record) current() record {
	if !time.Now().Before(r.PreviousUntil) {
		r.Previous, r.PreviousUntil = "", time.Time{}
	}
	return r
}

func newRecord() record {
	var key [32]byte
	_, _ = rand.Read(key[:]) // it never fails
	return record{Secret: Secret{Text: hex.EncodeToString(key[:]), Created: time.Now().UTC().Truncate(time.Millisecond)}}
}

// Secrets keeps the secrets of all sites in a store.
type Secrets struct{ table store.Table[record] }

// New returns the secrets in a store.
func New(records store.Records) *Secrets {
	return &Secrets{store.NewTable(records, "secret/", store.JSON[record](1))}
}

// accepted returns the texts that may sign for a site now.
func (s *Secrets) accepted(ctx context.Context, site string) ([]string, error) {
	row, err := s.table.Get(ctx, site)
	stored := row.Value.current()
	return slices.DeleteFunc([]string{stored.Text, stored.Previous}, func(text string) bool { return text == "" }), err
}

// Get returns a site's secret, and makes one if there is none.
func (s *Secrets) Get(ctx context.Context, site string) (Secret, error) {
	stored, err := s.table.Update(ctx, site, func(row store.Row[record]) (record, error) {
		if row.Exists() {
			return row.Value, nil
		}
		return newRecord(), nil
	})
	return stored.current().Secret, err
}

// Rotate gives a site a new secret. The one that it replaces works for grace more, and any older
// one stops at once.
func (s *Secrets) Rotate(ctx context.Context, site string, grace time.Duration) (Secret, error) {
	stored, err := s.table.Update(ctx, site, func(row store.Row[record]) (record, error) {
		next := newRecord()
		if row.Exists() && grace > 0 {
			next.Previous, next.PreviousUntil = row.Value.Text, next.Created.Add(grace)
		}
		return next, nil
	})
	return stored.Secret, err
}

// Forget deletes a site's secrets, so that a later site of that id does not inherit them.
func (s *Secrets) Forget(ctx context.Context, site string) error {
	_, err := s.table.Remove(ctx, site)
	return err
}

// EraseSite is Forget as a part of erasing a site.
func (s *Secrets) EraseSite(ctx context.Context, e eraser.Eraser, site string) error {
	return e.Record(ctx, s.table.Name(site))
}
