package users

import (
	"context"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/eraser"
)

// Erase clears a user's bit everywhere, and only then takes them out of the dictionary, so that a
// repeat after a crash still finds the bit.
//
// A check-in that is under way may set the old bit again. With integer ids that is the user coming
// back. With a dictionary it stands for nobody, so it goes into the erasing bitmap, which queries
// leave out until finishErasing has cleared it a second time.
func (a *Activity) Erase(ctx context.Context, site *sites.Site, user string) (existed bool, err error) {
	offset, known, err := a.Offset(ctx, site, user)
	if !known {
		return false, err
	}
	if existed, err = a.clearEverywhere(ctx, site, offset); err != nil || site.HasIntegerIDs() {
		return existed, err
	}
	// The bit goes first, since a store may stop between a batch's swaps and its changes.
	if _, err = a.apply(ctx, store.Batch{Changes: []store.Change{{Op: store.SetBits, Key: sites.ErasingKey(site.ID), Bits: bitmap.Of(offset)}}}); err != nil {
		return true, err
	}
	// A swap that fails means that another erasure got there first.
	offsets, ids := a.offsetsOf(site.ID), a.idsOf(site.ID)
	_, err = a.store.Swap(ctx, offsets.Delete(offsets.Holding(user, offset)), ids.Delete(ids.Holding(offsetID(offset), user)))
	return true, err
}

// clearEverywhere starts with the bitmap of all users, so that a racing check-in cannot leave a
// day with someone whom that lacks.
func (a *Activity) clearEverywhere(ctx context.Context, site *sites.Site, offset uint32) (found bool, err error) {
	set, err := a.store.Bits(ctx, offset, sites.UsersKey(site.ID))
	found = err == nil && set[0]
	if found {
		err = a.clear(ctx, offset, sites.UsersKey(site.ID))
	}
	if err != nil {
		return false, err
	}
	spans, err := a.Events(ctx, site)
	for i := 0; i < len(spans) && err == nil; i++ {
		var keys []string
		if keys, err = (history{a, site.ID, spans[i]}).daysWith(ctx, offset, calendar.Dates{}); err == nil {
			for j, day := range keys {
				keys[j], found = sites.ActiveKey(site.ID, spans[i].Name, day), true
			}
			err = a.clear(ctx, offset, keys...)
		}
	}
	return found, err
}

func (a *Activity) clear(ctx context.Context, offset uint32, keys ...string) error {
	// Each key has a batch of its own, so that cold ones need not all be in memory at once.
	for some := range slices.Chunk(keys, keysAtOnce) {
		batches := make([]store.Batch, len(some))
		for i, key := range some {
			batches[i].Changes = []store.Change{{Op: store.ClearBits, Key: key, Bits: bitmap.Of(offset)}}
		}
		if _, err := a.apply(ctx, batches...); err != nil {
			return err
		}
	}
	return nil
}

// finishErasing clears the offsets that its last call returned, which no check-in can still be
// holding, and returns those that have been erased since.
func (a *Activity) finishErasing(ctx context.Context, site *sites.Site, due *bitmap.Bitmap) (*bitmap.Bitmap, error) {
	// This bitmap has only the erasures of the last few minutes.
	erased := new(bitmap.Bitmap)
	if err := store.WalkBitmap(ctx, a.store, sites.ErasingKey(site.ID), func(part *bitmap.Bitmap) { erased.Merge(part) }); err != nil || due == nil {
		return erased, err
	}
	// An offset that has left it may be a new user's, if the whole site was erased meanwhile.
	for offset := range bitmap.And(due, erased).All() {
		if _, err := a.clearEverywhere(ctx, site, offset); err != nil {
			return nil, err
		} else if err := a.clear(ctx, offset, sites.ErasingKey(site.ID)); err != nil {
			return nil, err
		}
	}
	return bitmap.AndNot(erased, due), nil
}

// EraseSite deletes the events and the dictionary of a site whose keys are gone.
func (a *Activity) EraseSite(ctx context.Context, e eraser.Eraser, site string) error {
	defer a.spans.clear()
	if err := e.Records(ctx, a.spansOf(site).Name(""), a.offsetsOf(site).Name(""), a.idsOf(site).Name("")); err != nil {
		return err
	}
	return e.Record(ctx, sites.UserCounters(a.store).Name(site))
}
