package sites

import (
	"context"
	"errors"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/eraser"
	"github.com/headcount/headcount/server/internal/store/rewrite"
)

// erasureDelay lets every server's cache forget a site, and its writes under way be stored.
const erasureDelay = cacheTTL + time.Second

// erasure is the record erasure/SITE. It stands in for a deleted site until its data is gone, and keeps
// another from taking its id meanwhile.
type erasure struct {
	Began time.Time `json:"began"`
	// Prefixes start the keys that the site's pages could write.
	Prefixes []string `json:"prefixes"`
}

func erasuresOf(records store.Records) store.Table[erasure] {
	return store.NewTable(records, "erasure/", store.JSON[erasure](1))
}

// BeginErasure deletes a site, if there is one, and notes that its data is to go. It is safe to repeat.
func (r *Registry) BeginErasure(ctx context.Context, id string) (existed bool, err error) {
	if checkID(id) != nil {
		return false, unknown(id)
	} else if r.effective(id, nil) != nil {
		return false, staysForDemo(id)
	}
	defer r.forget(id)
	for erasures := erasuresOf(r.store); ; {
		site, err := r.table.Get(ctx, id)
		if err != nil {
			return false, nameVersion(err)
		}
		earlier, err := erasures.Get(ctx, id)
		if err != nil {
			return false, err
		}
		next := erasure{Began: time.Now(), Prefixes: earlier.Value.Prefixes}
		for _, public := range site.Value.Public {
			next.Prefixes = append(next.Prefixes, public.Prefix)
		}
		if earlier.Exists() && !site.Exists() {
			return false, nil
		}
		if swapped, err := r.store.Swap(ctx, r.table.Delete(site), erasures.Replace(earlier, next)); swapped || err != nil {
			return site.Exists(), err
		}
	}
}

// Erasures returns the ids of the sites whose data is still to go.
func (r *Registry) Erasures(ctx context.Context) (ids []string, err error) {
	for row, err := range erasuresOf(r.store).Scan(ctx, "") {
		if err != nil {
			return nil, err
		}
		ids = append(ids, row.ID)
	}
	return ids, nil
}

// FinishErasure deletes a site's keys, lets the features delete their records, and frees its id.
func (r *Registry) FinishErasure(ctx context.Context, id string, features ...func(context.Context, eraser.Eraser, string) error) error {
	erasures := erasuresOf(r.store)
	row, err := erasures.Get(ctx, id)
	if err != nil || !row.Exists() {
		return err
	}
	select {
	case <-time.After(min(time.Until(row.Value.Began.Add(erasureDelay)), erasureDelay)):
	case <-ctx.Done():
		return ctx.Err()
	}
	done := erasures.Delete(row)
	// A server of an earlier release does not know of erasures, and may have created the site again.
	e := eraser.Eraser{Store: r.store, Guards: []store.Swap{{Name: done.Name, Old: done.Old, Value: done.Old}, {Name: r.table.Name(id)}}}
	err = rewrite.FinishAll(ctx, r.store) // or one that was cut short would store keys again
	for _, prefix := range append(row.Value.Prefixes, wire.SitePrefix(id)) {
		if err == nil {
			err = e.Keys(ctx, prefix)
		}
	}
	for i := 0; i < len(features) && err == nil; i++ {
		err = features[i](ctx, e, id)
	}
	if err == nil || errors.Is(err, eraser.ErrSuperseded) {
		_, err = r.store.Swap(ctx, done)
	}
	return err
}

func (r *Registry) checkNotErasing(ctx context.Context, id string) error {
	row, err := erasuresOf(r.store).Get(ctx, id)
	if row.Exists() {
		return fault.New(wire.CodeBusy, "the data of the deleted site %q is still being erased: try again shortly", id)
	}
	return err
}
