package ingest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// A salt is the end of its day in Unix seconds, and then the secret.
const (
	saltPrefix  = "salt/"
	saltVersion = 1
	saltHeader  = 8
	saltSize    = saltHeader + 32
)

// saltSweep is how long a quiet site's salt can outlive its day.
const saltSweep = 10 * time.Minute

// saltRecheck is how long servers can disagree on a salt that the store has lost.
const saltRecheck = 10 * time.Second

var saltFormat = store.Binary(saltVersion,
	func(dst []byte, s salt) []byte { return append(dst, s...) },
	func(data []byte) (salt, bool) { return data, len(data) == saltSize })

type salt []byte

func newSalt(now time.Time, zone *time.Location) salt {
	year, month, day := now.In(zone).Date()
	end := time.Date(year, month, day+1, 0, 0, 0, 0, zone)
	if end.Day() == day {
		// Where clocks skip midnight, Date can land in the hour before it.
		end = end.Add(time.Hour)
	}
	fresh := make(salt, saltSize)
	binary.BigEndian.PutUint64(fresh, uint64(end.Unix()))
	_, _ = rand.Read(fresh[saltHeader:]) // it never fails
	return fresh
}

func (s salt) liveAt(now time.Time) bool {
	return s != nil && now.Unix() < int64(binary.BigEndian.Uint64(s))
}

func (s salt) visitor(device Device) hll.Register {
	digest := sha256.Sum256(slices.Concat([]byte{saltVersion}, []byte(s), device[:]))
	return hll.RegisterOf(digest[:])
}

// salts keeps each site's salt in a record, so that all servers agree on it, and across restarts.
type salts struct {
	records store.Records
	table   store.Table[salt]
	mu      sync.Mutex
	bySite  map[string]cachedSalt
}

type cachedSalt struct {
	salt
	checked time.Time
}

func newSalts(records store.Records) *salts {
	return &salts{records: records, table: store.NewTable(records, saltPrefix, saltFormat), bySite: map[string]cachedSalt{}}
}

func (s *salts) of(ctx context.Context, site *sites.Site, now time.Time) (salt, error) {
	s.mu.Lock()
	cached := s.bySite[site.ID]
	s.mu.Unlock()
	if cached.liveAt(now) && now.Sub(cached.checked) < saltRecheck {
		return cached.salt, nil
	}
	current, err := s.table.Update(ctx, site.ID, func(row store.Row[salt]) (salt, error) {
		if row.Value.liveAt(now) {
			return row.Value, nil
		} else if cached.liveAt(now) {
			return cached.salt, nil
		}
		return newSalt(now, site.Zone()), nil
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bySite[site.ID] = cachedSalt{current, now}
	return current, nil
}

// DropOldSalts deletes the salts of past days that no visit has replaced.
func (rc *Receiver) DropOldSalts(ctx context.Context) error {
	s, now := rc.salts, rc.now()
	s.mu.Lock()
	maps.DeleteFunc(s.bySite, func(_ string, cached cachedSalt) bool { return !cached.liveAt(now) })
	s.mu.Unlock()
	for row, err := range s.table.Scan(ctx, "") {
		if err == nil && !row.Value.liveAt(now) {
			_, err = s.records.Swap(ctx, s.table.Delete(row))
		}
		// A salt of another version is left to the server that wrote it.
		if err != nil && !errors.Is(err, store.ErrUnreadable) {
			return err
		}
	}
	return nil
}
