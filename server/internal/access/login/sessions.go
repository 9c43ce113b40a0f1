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
	"encoding/binary"
	"encoding/hex"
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
	// A record is this version, then the expiry as 8 bytes of Unix seconds.
	recordVersion = 1
	recordSize    = 9
)

// Sessions is the logins in a store.
type Sessions struct {
	store      store.Store
	adminToken []byte
	now        func() time.Time
	// closing is closed, and replaced, whenever a session is.
	closing atomic.Pointer[chan struct{}]
}

// New returns the sessions that were opened under adminToken.
func New(records store.Store, adminToken string) *Sessions {
	s := &Sessions{store: records, adminToken: []byte(adminToken), now: time.Now}
	s.closing.Store(new(make(chan struct{})))
	return s
}

// Open starts a session and returns its secret.
func (s *Sessions) Open(ctx context.Context) (string, error) {
	if err := s.makeRoom(ctx); err != nil {
		return "", err
	}
	secret := rand.Text()
	value := binary.BigEndian.AppendUint64([]byte{recordVersion}, uint64(s.now().Add(Lifetime).Unix()))
	_, err := s.store.Swap(ctx, s.recordOf(secret), nil, value)
	return secret, err
}

// Check refuses a secret whose session is unknown or over.
func (s *Sessions) Check(ctx context.Context, secret string) error {
	value, err := s.store.Record(ctx, s.recordOf(secret))
	if err == nil && expiryOf(value) <= s.now().Unix() {
		return fault.New(wire.CodeUnauthorized, "the session has ended: sign in again")
	}
	return err
}

// Close ends a session, if there is one.
func (s *Sessions) Close(ctx context.Context, secret string) error {
	name := s.recordOf(secret)
	value, err := s.store.Record(ctx, name)
	if value != nil {
		_, err = s.store.Swap(ctx, name, value, nil)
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

// makeRoom removes the expired sessions, and the oldest ones past the limit.
func (s *Sessions) makeRoom(ctx context.Context) error {
	records, err := s.store.Records(ctx, recordPrefix, "", 2*maxSessions)
	if err != nil {
		return err
	}
	slices.SortFunc(records, func(a, b store.Record) int { return cmp.Compare(expiryOf(b.Value), expiryOf(a.Value)) })
	for newer, record := range records {
		if newer < maxSessions-1 && expiryOf(record.Value) > s.now().Unix() {
			continue
		}
		if _, err := s.store.Swap(ctx, record.Name, record.Value, nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sessions) recordOf(secret string) string {
	digest := hmac.New(sha256.New, s.adminToken)
	digest.Write([]byte(secret))
	return recordPrefix + hex.EncodeToString(digest.Sum(nil))
}

// expiryOf takes a missing record, or one of an unknown version, as long expired.
func expiryOf(value []byte) int64 {
	if len(value) != recordSize || value[0] != recordVersion {
		return 0
	}
	return int64(binary.BigEndian.Uint64(value[1:]))
}
