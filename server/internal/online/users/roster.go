// Package users knows which signed-in users are online.
//
// A user is online while any lease of theirs lives, and a connection holds one, so the gateway's
// limit on connections bounds them. The bitmap in the store is a copy that expires unless renewed.
package users

import (
	"context"
	"strconv"
	"sync"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/analytics/users"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// Roster holds the leases of all sites' users.
type Roster struct {
	store    store.Store
	activity *users.Activity
	// changed wakes the mirror.
	changed chan struct{}

	mu    sync.Mutex
	rooms map[string]*room
	// listeners has each one's site.
	listeners map[chan Event]string
	stopped   bool
	// shared is nil on a single server.
	shared *sharing
}

// room is a site that has users online, or had when it was last mirrored.
type room struct {
	members map[string]*member
	users   map[uint32]string
	bits    bitmap.Bitmap
	// moved has the bits that changed since then.
	moved *bitmap.Bitmap
}

type member struct {
	offset uint32
	leases map[*Lease]struct{}
}

// Lease keeps a user online.
type Lease struct {
	site, user string
	expelled   func()
}

// New returns an empty roster.
func New(keys store.Store, users *users.Activity) *Roster {
	return &Roster{store: keys, activity: users, changed: make(chan struct{}, 1), rooms: map[string]*room{}, listeners: map[chan Event]string{}}
}

// spelling makes 007 and 7 one user where ids are integers.
func spelling(site *sites.Site, user string) string {
	if id, err := strconv.ParseUint(user, 10, 32); err == nil && site.HasIntegerIDs() {
		return strconv.FormatUint(id, 10)
	}
	return user
}

// Join gives a user a lease. If Expel ends it, expelled is called, and must not wait.
func (r *Roster) Join(ctx context.Context, site *sites.Site, user string, expelled func()) (*Lease, error) {
	offsets, err := r.activity.Assign(ctx, site, user)
	if err != nil {
		return nil, err
	}
	lease := &Lease{site: site.ID, user: spelling(site, user), expelled: expelled}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begin(lease, offsets[0])
	r.shared.began(lease, offsets[0])
	return lease, nil
}

func (r *Roster) begin(lease *Lease, offset uint32) {
	in := r.rooms[lease.site]
	if in == nil {
		in = &room{members: map[string]*member{}, users: map[uint32]string{}, moved: new(bitmap.Bitmap)}
		r.rooms[lease.site] = in
	}
	found := in.members[lease.user]
	switch {
	case found == nil:
		found = &member{offset, map[*Lease]struct{}{}}
		in.members[lease.user] = found
		in.seat(lease.user, offset)
		r.announce(lease.site, Event{Kind: "join", User: lease.user})
	case found.offset != offset && !r.shared.isHere(found):
		// The user was erased and is back, and another server's snapshot still has the old bit.
		in.unseat(found.offset)
		found.offset = offset
		in.seat(lease.user, offset)
		r.wakeMirror()
	}
	found.leases[lease] = struct{}{}
}

func (in *room) seat(user string, offset uint32) {
	in.users[offset] = user
	in.bits.Set(offset)
	in.moved.Set(offset)
}

func (in *room) unseat(offset uint32) {
	delete(in.users, offset)
	in.bits.Clear(offset)
	in.moved.Set(offset)
}

// Leave ends a lease, which may be nil or have ended.
func (r *Roster) Leave(lease *Lease) {
	if lease == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(lease)
}

// Expel ends all of a user's leases, and tells their holders. Other servers follow in the background.
func (r *Roster) Expel(site *sites.Site, user string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	user = spelling(site, user)
	if r.expel(site.ID, user); r.shared != nil {
		r.shared.add(site.ID, user)
	}
}

func (r *Roster) expel(site, user string) {
	if found := r.member(site, user); found != nil {
		for lease := range found.leases {
			r.end(lease)
			lease.expelled()
		}
	}
}

// member needs r.mu, as do begin, end, expel and announce.
func (r *Roster) member(site, user string) *member {
	if in := r.rooms[site]; in != nil {
		return in.members[user]
	}
	return nil
}

func (r *Roster) end(lease *Lease) {
	found := r.member(lease.site, lease.user)
	if found == nil {
		return
	}
	r.shared.ended(lease)
	if delete(found.leases, lease); len(found.leases) == 0 {
		in := r.rooms[lease.site]
		delete(in.members, lease.user)
		in.unseat(found.offset)
		r.announce(lease.site, Event{Kind: "leave", User: lease.user})
	}
}

// Has reports whether a user is online.
func (r *Roster) Has(site *sites.Site, user string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.member(site.ID, spelling(site, user)) != nil
}

// Count returns how many of a site's users are online.
func (r *Roster) Count(site string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if in := r.rooms[site]; in != nil {
		return len(in.members)
	}
	return 0
}

// List returns up to limit users in the order of their bits, from some bit on. If there are more,
// next is the bit to go on from, and otherwise 0.
func (r *Roster) List(site string, from uint32, limit int) (users []string, next uint32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	users = []string{}
	if in := r.rooms[site]; in != nil {
		for offset := range in.bits.From(from) {
			if len(users) == limit {
				return users, offset
			}
			users = append(users, in.users[offset])
		}
	}
	return users, 0
}
