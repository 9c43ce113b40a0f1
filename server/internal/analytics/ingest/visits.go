// Package ingest turns what pages report into traffic and presence, and answers for a site's figures.
//
// An address or a user agent is never stored. A storage-free visitor is a hash of the two under a
// random salt, which is deleted when the site's day ends.
package ingest

import (
	"context"
	"net/netip"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/analytics/pageviews"
	"github.com/headcount/headcount/server/internal/online/visitors"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// Desk receives the visits of all sites.
type Desk struct {
	sites    *sites.Registry
	traffic  *pageviews.Traffic
	board    *visitors.Board
	salts    *salts
	statuses statuses
	now      func() time.Time
}

// NewDesk returns the desk of a store.
func NewDesk(records store.Records, registry *sites.Registry, counted *pageviews.Traffic, board *visitors.Board) *Desk {
	return &Desk{
		sites: registry, traffic: counted, board: board, now: time.Now,
		salts:    newSalts(records),
		statuses: statuses{bySite: map[string]Status{}},
	}
}

// Sender is whoever reports visits to a site.
type Sender struct {
	Site *sites.Site
	// Address is what limits are kept under.
	Address netip.Addr
	Device  access.Device
}

// Prepare returns the visit of an entry that was sealed some time ago, for the gate to apply.
func (d *Desk) Prepare(ctx context.Context, from Sender, entry wire.Entry, age time.Duration) (access.Visit, error) {
	now, value := d.now(), entry.Visit
	hit := pageviews.Hit{Time: now.Add(-age), URL: entry.Key, Referrer: value.Referrer, Event: value.Event}
	switch value.Identity {
	case wire.ByRegister:
		hit.Visitor = value.Register
	case wire.ByID:
		hit.Visitor = hll.RegisterOf(value.ID[:])
	case wire.Derived:
		today, err := d.salts.of(ctx, from.Site, now)
		if err != nil {
			return access.Visit{}, err
		}
		hit.Visitor, hit.Unlinked = today.visitor(from.Device), true
	}
	return access.Visit{Visitor: hit.Visitor, Changes: func(mayName func(weight uint64) bool) ([]store.Change, error) {
		return d.traffic.Changes(ctx, from.Site, mayName, hit)
	}}, nil
}

// Counted notes a visit that was just stored. A fresh one that came by beacon puts its visitor online.
func (d *Desk) Counted(ctx context.Context, from Sender, entry wire.Entry, age time.Duration, beacon bool) error {
	page, err := d.traffic.PageOf(ctx, from.Site, entry.Key)
	if err != nil {
		return err
	}
	d.statuses.edit(from.Site.ID, func(s *Status) { s.LastVisit = &LastVisit{At: d.stamp(), Path: page} })
	if !beacon || age >= visitors.BeaconLife {
		return nil
	}
	switch entry.Visit.Identity {
	case wire.ByID:
		d.board.Beacon(from.visitor(string(entry.Visit.Token[:])), from.Address, page)
	case wire.Derived:
		d.board.Beacon(from.visitor(""), from.Address, page)
	}
	return nil
}

func (s Sender) visitor(token string) visitors.Visitor {
	if token == "" {
		token = string(s.Device[:])
	}
	return visitors.Visitor{Site: s.Site.ID, Token: token}
}

// Stay moves a connection's lease, which may be nil, to a page.
func (d *Desk) Stay(ctx context.Context, from Sender, here wire.Here, lease *visitors.Lease) (*visitors.Lease, error) {
	page, err := d.traffic.PageOf(ctx, from.Site, here.URL)
	if err != nil {
		return lease, err
	}
	return d.board.Hold(lease, from.visitor(here.Token), from.Address, page), nil
}

// Leave ends a connection's lease.
func (d *Desk) Leave(lease *visitors.Lease) { d.board.Release(lease) }

// Pass puts a visitor who has no connection on a page, for a short time.
func (d *Desk) Pass(ctx context.Context, from Sender, here wire.Here) error {
	page, err := d.traffic.PageOf(ctx, from.Site, here.URL)
	if err == nil {
		d.board.Beacon(from.visitor(here.Token), from.Address, page)
	}
	return err
}
