// Package login keeps the dashboard's logins, and limits attempts at them.
//
// A session is a random secret that only the browser holds. The store has a record named by the
// secret's HMAC under the admin token, so a copy of the store opens no session, and a new admin
// token finds none of the old ones.
package login

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// Lifetime runs from the login, and use does not extend it.
	Lifetime = 14 * 24 * time.Hour

	// recheck finds the sessions that ended without a Close on this server.
	recheck = 2 * time.Second

	maxSessions  = 200
	recordPrefix = "session/"
)

// Sessions is the logins in a store.
type Sessions struct {
	records store.Records
	// table has when each session expires, in Unix seconds.
	table      store.Table[int64]
	adminToken []byte
	now        func() time.Time
	// closing is closed, and replaced, whenever a session is.
	closing atomic.Pointer[chan struct{}]
}

// New returns the sessions that were opened under adminToken.
func New(records store.Records, adminToken string) *Sessions {
	s := &Sessions{records: records, table: store.NewTable(records, recordPrefix, store.Fixed[int64](1)), adminToken: []byte(adminToken), now: time.Now}
	s.closing.Store(new(make(chan struct{})))
	return s
}

// Open starts a session and returns its secret.
func (s *Sessions) Open(ctx context.Context) (string, error) {
	if err := s.prune(ctx); err != nil {
		return "", err
	}
	secret := rand.Text()
	_, err := s.records.Swap(ctx, s.table.Insert(s.idOf(secret), s.now().Add(Lifetime).Unix()))
	return secret, err
}

// Check refuses a secret whose session is unknown or over.
func (s *Sessions) Check(ctx context.Context, secret string) error {
	row, err := s.table.Get(ctx, s.idOf(secret))
	if err = unlessUnreadable(err); err == nil && row.Value <= s.now().Unix() {
		return fault.New(wire.CodeUnauthorized, "the session has ended: sign in again")
	}
	return err
}

// Close ends a session, if there is one.
func (s *Sessions) Close(ctx context.Context, secret string) error {
	existed, err := s.table.Remove(ctx, s.idOf(secret))
	if existed {
		close(*s.closing.Swap(new(make(chan struct{}))))
	}
	return err
}

// AwaitEnd returns once a session is over, or ctx is.
func (s *Sessions) AwaitEnd(ctx context.Context, secret string) {
	for closing := s.closing.Load(); ctx.Err() == nil && s.Check(ctx, secret) == nil; closing = s.closing.Load() {
		select {
		case <-*closing:
		case <-time.After(recheck):
		case <-ctx.Done():
		}
	}
}

// prune removes the expired sessions, and the oldest ones past the limit.
func (s *Sessions) prune(ctx context.Context) error {
	var rows []store.Row[int64]
	for row, err := range s.table.Scan(ctx, "") {
		if err := unlessUnreadable(err); err != nil {
			return err
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b store.Row[int64]) int { return cmp.Compare(b.Value, a.Value) })
	for newer, row := range rows {
		if newer < maxSessions-1 && row.Value > s.now().Unix() {
			continue
		}
		if _, err := s.records.Swap(ctx, s.table.Delete(row)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sessions) idOf(secret string) string {
	digest := hmac.New(sha256.New, s.adminToken)
	digest.Write([]byte(secret))
	return hex.EncodeToString(digest.Sum(nil))
}

// unlessUnreadable lets a record of an unknown version pass as a session that expired long ago.
func unlessUnreadable(err error) error {
	if errors.Is(err, store.ErrUnreadable) {
		return nil
	}
	return err
}
