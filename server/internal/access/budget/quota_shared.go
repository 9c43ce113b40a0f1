package budget

import (
	"context"
	"errors"
	"time"

	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/eraser"
)

// Servers that share a store take a prefix's slots from the record quota/PREFIX, some at a time.
// There a count walks all of the engine's keys, so it is seldom made, by one server, in the background.
const (
	// A server takes a sixteenth of the free slots and at most 100, so few lie unused at the end.
	shareOfSlots, mostSlots = 16, 100

	sharedRecountWhenFull = time.Minute
	sharedRecountAnyway   = time.Hour
	sharedRecountTimeout  = 10 * time.Minute
	sharedScanPage        = 100_000
)

type slots struct {
	// Taken is the keys at the last count, and all slots that servers have taken since.
	Taken     int64         `json:"taken"`
	CountedAt time.Time     `json:"counted_at"`
	ScanTook  time.Duration `json:"scan_took"`
}

func slotsIn(records store.Records) store.Table[slots] {
	return store.NewTable(records, "quota/", store.JSON[slots](1))
}

// takeSlots returns how many more keys this server may create. Only a prefix's first use waits for a count.
func takeSlots(ctx context.Context, keys store.Store, prefix *sites.Prefix, now time.Time) (taken int64, err error) {
	var claimed *slots
	_, err = slotsIn(keys).Update(ctx, prefix.Prefix, func(row store.Row[slots]) (p slots, err error) {
		p, claimed = row.Value, nil
		if !row.Exists() {
			started := time.Now()
			p.Taken, err = countKeys(ctx, keys, prefix.Prefix, sharedScanPage)
			p.CountedAt, p.ScanTook = now, time.Since(started)
		}
		free, age := max(0, prefix.MaxKeys-p.Taken), now.Sub(p.CountedAt)
		if age > restAfterScan*p.ScanTook && (age > sharedRecountAnyway || age > sharedRecountWhenFull && free == 0) {
			p.CountedAt = now
			claimed = new(p)
		}
		taken = min(free, mostSlots, 1+free/shareOfSlots)
		p.Taken += taken
		return p, err
	})
	if err != nil {
		return 0, err
	} else if claimed != nil {
		go recountSlots(context.WithoutCancel(ctx), keys, prefix.Prefix, *claimed)
	}
	return taken, nil
}

var errClaimLost = errors.New("the record is gone, or a later recount has claimed it")

// recountSlots leaves a failure to the next recount.
func recountSlots(ctx context.Context, keys store.Store, prefix string, claimed slots) {
	ctx, cancel := context.WithTimeout(ctx, sharedRecountTimeout)
	defer cancel()
	started := time.Now()
	count, err := countKeys(ctx, keys, prefix, sharedScanPage)
	if err != nil {
		return
	}
	_, _ = slotsIn(keys).Update(ctx, prefix, func(row store.Row[slots]) (slots, error) {
		p := row.Value
		if !row.Exists() || !p.CountedAt.Equal(claimed.CountedAt) {
			return p, errClaimLost
		}
		p.Taken, p.ScanTook = count+p.Taken-claimed.Taken, time.Since(started)
		return p, nil
	})
}

// EraseSite deletes the counts of a site's public prefixes.
func (l *Limiter) EraseSite(ctx context.Context, e eraser.Eraser, site string) error {
	return e.Records(ctx, slotsIn(l.store).Name(site+":"))
}
