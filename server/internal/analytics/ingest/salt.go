package ingest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// The record salt/SITE is a version byte, the end of its day in Unix seconds, and the secret.
const (
	saltPrefix  = "salt/"
	saltVersion = 1
	saltHeader  = 1 + 8
	saltSize    = saltHeader + 32
)

type salt []byte

func newSalt(now time.Time, zone *time.Location) salt {
	year, month, day := now.In(zone).Date()
	end := time.Date(year, month, day+1, 0, 0, 0, 0, zone)
	if end.Day() == day {
		// Where clocks skip midnight, Date can land in the hour before it.
		end = end.Add(time.Hour)
	}
	fresh := make(salt, saltSize)
	fresh[0] = saltVersion
	binary.BigEndian.PutUint64(fresh[1:], uint64(end.Unix()))
	_, _ = rand.Read(fresh[saltHeader:]) // it never fails
	return fresh
}

func (s salt) readable() bool { return len(s) == saltSize && s[0] == saltVersion }

func (s salt) liveAt(now time.Time) bool {
	return s.readable() && now.Unix() < int64(binary.BigEndian.Uint64(s[1:]))
}

func (s salt) visitor(device access.Device) hll.Register {
	digest := sha256.Sum256(slices.Concat([]byte(s), device[:]))
	return hll.RegisterOf(digest[:])
}

// salts keeps each site's salt in a record, so that all servers agree on it, and across restarts.
type salts struct {
	store  store.Store
	mu     sync.Mutex
	bySite map[string]salt
}

func (s *salts) of(ctx context.Context, site *sites.Site, now time.Time) (salt, error) {
	s.mu.Lock()
	current := s.bySite[site.ID]
	s.mu.Unlock()
	for name := saltPrefix + site.ID; !current.liveAt(now); {
		stored, err := s.store.Record(ctx, name)
		if current = stored; err != nil {
			return nil, err
		} else if stored != nil && !current.readable() {
			return nil, fmt.Errorf("record %s is not of version %d", name, saltVersion)
		}
		if current.liveAt(now) {
			s.mu.Lock()
			s.bySite[site.ID] = current
			s.mu.Unlock()
		} else if _, err := s.store.Swap(ctx, name, stored, newSalt(now, site.Zone())); err != nil {
			return nil, err
		}
	}
	return current, nil
}

// DropOldSalts deletes the salts of past days that no visit has replaced.
func (d *Desk) DropOldSalts(ctx context.Context) error {
	const page = 1000
	s, now := &d.salts, d.now()
	s.mu.Lock()
	maps.DeleteFunc(s.bySite, func(_ string, cached salt) bool { return !cached.liveAt(now) })
	s.mu.Unlock()
	for after := ""; ; {
		records, err := s.store.Records(ctx, saltPrefix, after, page)
		if err != nil {
			return err
		}
		for _, record := range records {
			after = record.Name
			if stored := salt(record.Value); stored.readable() && !stored.liveAt(now) {
				if _, err := s.store.Swap(ctx, record.Name, stored, nil); err != nil {
					return err
				}
			}
		}
		if len(records) < page {
			return nil
		}
	}
}
