package users

import (
	"context"
	"log/slog"
	"time"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	// mirrorTTL is how long a bitmap outlives a server that crashed.
	mirrorTTL     = 15 * time.Second
	renewInterval = mirrorTTL / 3
	// mirrorPause lets many joins share a commit.
	mirrorPause = 20 * time.Millisecond
)

// ClearMirrors deletes the bitmaps that an earlier run of the server left. Servers that share an
// engine must not call it.
func (r *Tracker) ClearMirrors(ctx context.Context, registry *sites.Registry) error {
	all, err := registry.List(ctx)
	if err != nil || len(all) == 0 {
		return err
	}
	var batch store.Batch
	for _, site := range all {
		batch.Changes = append(batch.Changes, store.Change{Op: store.Delete, Key: sites.OnlineKey(site.ID)})
	}
	_, err = r.store.Apply(ctx, batch)
	return err
}

// Run keeps each site's bitmap in the store in step, until ctx ends. Then it ends the listeners.
func (r *Tracker) Run(ctx context.Context, log *slog.Logger) {
	defer r.closeListeners()
	renewal := time.NewTicker(renewInterval)
	defer renewal.Stop()
	for {
		var batches []store.Batch
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
			batches = r.takeChanges(false)
		case <-renewal.C:
			batches = r.takeChanges(true)
		}
		if len(batches) == 0 {
			continue
		}
		// What a failure leaves wrong, the next renewal replaces or the deadline removes.
		if _, err := r.store.Apply(ctx, batches...); err != nil && ctx.Err() == nil {
			log.Error("the bitmaps of online users cannot be stored", "error", err)
		}
		time.Sleep(mirrorPause)
	}
}

func (r *Tracker) wakeMirror() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// takeChanges returns a batch for each site that changed. To renew, it replaces every site's bitmap
// whole, which also repairs one that somebody overwrote.
func (r *Tracker) takeChanges(renew bool) (batches []store.Batch) {
	deadline := time.Now().Add(mirrorTTL).UnixMilli()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shared != nil {
		if !r.shared.isLeader {
			r.dropChanges(renew)
			return nil
		}
		renew, r.shared.tookOver = renew || r.shared.tookOver, false
	}
	for site, online := range r.bySite {
		key := sites.OnlineKey(site)
		var changes []store.Change
		switch {
		case len(online.members) == 0:
			delete(r.bySite, site)
			changes = []store.Change{{Op: store.Delete, Key: key}}
		case renew:
			changes = []store.Change{{Op: store.Delete, Key: key}, {Op: store.SetBits, Key: key, Bits: online.bits.Clone(), Deadline: deadline}}
		case online.changedBits.Count() > 0:
			changes = []store.Change{
				{Op: store.SetBits, Key: key, Bits: bitmap.And(online.changedBits, &online.bits), Deadline: deadline},
				{Op: store.ClearBits, Key: key, Bits: bitmap.AndNot(online.changedBits, &online.bits), Deadline: deadline},
			}
		default:
			continue
		}
		online.changedBits = new(bitmap.Bitmap)
		batches = append(batches, store.Batch{Changes: changes})
	}
	return batches
}

// dropChanges is for a server that leaves the bitmaps to another. A site with nobody online stays until the
// renewal, so that its bitmap is deleted if this server takes over.
func (r *Tracker) dropChanges(renew bool) {
	for site, online := range r.bySite {
		online.changedBits = new(bitmap.Bitmap)
		if renew && len(online.members) == 0 {
			delete(r.bySite, site)
		}
	}
}
