package sites

import (
	"cmp"
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

// UserCounters has, by site, the bit that its next new user gets. A site has a row once it has users,
// and its kind of id can then no longer change. With integer ids the row stays at 0.
func UserCounters(records store.Records) store.Table[uint32] {
	return store.NewTable(records, "users/", store.Fixed[uint32](1))
}

// kindOfUsers returns the kind of id that a site's stored users have, or "" if there are none. They
// outlive the site's settings.
func (r *Registry) kindOfUsers(ctx context.Context, id string) (string, error) {
	// The bits are read first, since a dictionary gives out a bit before it is set.
	users, err := r.store.Stat(ctx, UsersKey(id))
	if err != nil {
		return "", err
	}
	counter, err := UserCounters(r.store).Get(ctx, id)
	switch {
	case counter.Value > 0:
		return "string", err
	case counter.Exists() && users[0].Count > 0:
		return "integer", err
	}
	return "", err
}

// newSite returns the settings that a site starts from, which fit the users that a deleted one has left.
func (r *Registry) newSite(ctx context.Context, id string, patch Patch) (Site, error) {
	site := defaultSite(id)
	kind, err := r.kindOfUsers(ctx, id)
	if err := cmp.Or(err, r.checkNotErasing(ctx, id)); err != nil {
		return site, err
	}
	if kind != "" && patch.UserIDs != nil && *patch.UserIDs != kind {
		return site, fault.New(wire.CodeForbidden, "user_ids must be %s, as for the users of the deleted site %q, unless you erase its data first", kind, id)
	}
	site.UserIDs = cmp.Or(kind, site.UserIDs)
	return site, nil
}

func (r *Registry) checkNoUsers(ctx context.Context, id string) error {
	users, err := UserCounters(r.store).Get(ctx, id)
	if users.Exists() {
		return fault.New(wire.CodeForbidden, "user_ids cannot change, because site %q has users", id)
	}
	return err
}

// ConfirmUserIDs refuses, for now, a site whose kind of id another server has just changed, and one that
// has been deleted. It must pass before this server first stores any of the site's users.
func ConfirmUserIDs(ctx context.Context, records store.Records, site *Site) error {
	stored, err := load(ctx, tableOf(records), site.ID)
	if err == nil && stored == nil && site.stored {
		return unknown(site.ID)
	}
	if stored != nil && stored.UserIDs != site.UserIDs {
		return fault.New(wire.CodeBusy, "user_ids of site %q has just changed: try again", site.ID)
	}
	return err
}
