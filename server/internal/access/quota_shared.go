package access

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// Servers that share a store take a prefix's places from the record quota/PREFIX, some at a time.
// There a count walks all of the engine's keys, so it is seldom made, by one server, in the background.
const (
	placesVersion = 1
	// A server takes a sixteenth of the free places and at most 100, so few lie unused at the end.
	shareOfPlaces, mostPlaces = 16, 100

	sharedRecountWhenFull = time.Minute
	sharedRecountAnyway   = time.Hour
	sharedRecountTimeout  = 10 * time.Minute
	sharedScanPage        = 100_000
)

type places struct {
	Version int `json:"version"`
	// Taken is the keys at the last count, and all places that servers have taken since.
	Taken     int64         `json:"taken"`
	CountedAt time.Time     `json:"counted_at"`
	ScanTook  time.Duration `json:"scan_took"`
}

// editPlaces gives edit a record of version 0 if there is none.
func editPlaces(ctx context.Context, keys store.Store, prefix string, edit func(*places) error) error {
	for name := "quota/" + prefix; ; {
		var before places
		old, err := keys.Record(ctx, name)
		if err != nil {
			return err
		} else if old != nil && (json.Unmarshal(old, &before) != nil || before.Version != placesVersion) {
			return fmt.Errorf("record %s is not of version %d", name, placesVersion)
		}
		after := before
		if err := edit(&after); err != nil || after == before {
			return err
		}
		value, _ := json.Marshal(after)
		if swapped, err := keys.Swap(ctx, name, old, value); swapped || err != nil {
			return err
		}
	}
}

// takePlaces returns how many more keys this server may create. Only a prefix's first use waits for a count.
func takePlaces(ctx context.Context, keys store.Store, prefix *sites.Prefix, now time.Time) (taken int64, err error) {
	var claimed *places
	err = editPlaces(ctx, keys, prefix.Prefix, func(p *places) (err error) {
		if p.Version == 0 {
			started := time.Now()
			p.Taken, err = countKeys(ctx, keys, prefix.Prefix, sharedScanPage)
			p.Version, p.CountedAt, p.ScanTook = placesVersion, now, time.Since(started)
		}
		free, age := max(0, prefix.MaxKeys-p.Taken), now.Sub(p.CountedAt)
		if claimed = nil; age > restAfterScan*p.ScanTook && (age > sharedRecountAnyway || age > sharedRecountWhenFull && free == 0) {
			p.CountedAt = now
			claimed = new(*p)
		}
		taken = min(free, mostPlaces, 1+free/shareOfPlaces)
		p.Taken += taken
		return err
	})
	if err != nil {
		return 0, err
	} else if claimed != nil {
		go recountPlaces(context.WithoutCancel(ctx), keys, prefix.Prefix, *claimed)
	}
	return taken, nil
}

// recountPlaces leaves a failure to the next recount.
func recountPlaces(ctx context.Context, keys store.Store, prefix string, claimed places) {
	ctx, cancel := context.WithTimeout(ctx, sharedRecountTimeout)
	defer cancel()
	started := time.Now()
	count, err := countKeys(ctx, keys, prefix, sharedScanPage)
	if err != nil {
		return
	}
	_ = editPlaces(ctx, keys, prefix, func(p *places) error {
		if p.CountedAt.Equal(claimed.CountedAt) {
			p.Taken, p.ScanTook = count+p.Taken-claimed.Taken, time.Since(started)
		}
		return nil
	})
}
