// Package users knows which signed-in users are online.
//
// A user is online while any lease of theirs lives. A connection or a backend's mark holds one, so the
// limits on those bound them. The bitmap in the store is a copy that expires unless renewed.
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

// Tracker holds the leases of all sites' users.
type Tracker struct {
	store    store.Store
	activity *users.Activity
	// changed wakes the mirror.
	changed chan struct{}

	mu     sync.Mutex
	bySite map[string]*siteUsers
	marks  map[siteUser]*mark
	// listeners has each one's site.
	listeners map[chan Event]string
	stopped   bool
	// shared is nil on a single server.
	shared *sharing
}

// siteUsers is a site that has users online, or had when it was last mirrored.
type siteUsers struct {
	members map[string]*member
	users   map[uint32]string
	bits    bitmap.Bitmap
	// changedBits has the bits that changed since then.
	changedBits *bitmap.Bitmap
}

type member struct {
	offset uint32
	leases map[*Lease]struct{}
}

// Lease keeps a user online.
type Lease struct {
	site, user   string
	onDisconnect func()
}

// New returns an empty tracker.
func New(keys store.Store, users *users.Activity) *Tracker {
	return &Tracker{
		store: keys, activity: users, changed: make(chan struct{}, 1),
		bySite: map[string]*siteUsers{}, marks: map[siteUser]*mark{}, listeners: map[chan Event]string{},
	}
}

// canonicalID makes 007 and 7 one user where ids are integers.
func canonicalID(site *sites.Site, user string) string {
	if id, err := strconv.ParseUint(user, 10, 32); err == nil && site.HasIntegerIDs() {
		return strconv.FormatUint(id, 10)
	}
	return user
}

// Join gives a user a lease. If Disconnect ends it, onDisconnect is called, and must not wait.
func (r *Tracker) Join(ctx context.Context, site *sites.Site, user string, onDisconnect func()) (*Lease, error) {
	offsets, err := r.activity.Assign(ctx, site, user)
	if err != nil {
		return nil, err
	}
	lease := &Lease{site: site.ID, user: canonicalID(site, user), onDisconnect: onDisconnect}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begin(lease, offsets[0])
	r.shared.began(lease, offsets[0])
	return lease, nil
}

func (r *Tracker) begin(lease *Lease, offset uint32) {
	online := r.bySite[lease.site]
	if online == nil {
		online = &siteUsers{members: map[string]*member{}, users: map[uint32]string{}, changedBits: new(bitmap.Bitmap)}
		r.bySite[lease.site] = online
	}
	found := online.members[lease.user]
	switch {
	case found == nil:
		found = &member{offset, map[*Lease]struct{}{}}
		online.members[lease.user] = found
		online.addBit(lease.user, offset)
		r.publish(lease.site, Event{Kind: "join", User: lease.user})
	case found.offset != offset && !r.shared.isLocal(found):
		// The user was erased and is back, and another server's snapshot still has the old bit.
		online.removeBit(found.offset)
		found.offset = offset
		online.addBit(lease.user, offset)
		r.wakeMirror()
	}
	found.leases[lease] = struct{}{}
}

func (online *siteUsers) addBit(user string, offset uint32) {
	online.users[offset] = user
	online.bits.Set(offset)
	online.changedBits.Set(offset)
}

func (online *siteUsers) removeBit(offset uint32) {
	delete(online.users, offset)
	online.bits.Clear(offset)
	online.changedBits.Set(offset)
}

// Leave ends a lease, which may be nil or have ended.
func (r *Tracker) Leave(lease *Lease) {
	if lease == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(lease)
}

// Disconnect ends all of a user's leases, and tells their holders. Other servers follow in the background.
func (r *Tracker) Disconnect(site *sites.Site, user string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	user = canonicalID(site, user)
	r.disconnectUser(site.ID, user)
	if r.shared != nil {
		r.shared.add(site.ID, user)
	}
}

// DisconnectAll is Disconnect for all of a site's users.
func (r *Tracker) DisconnectAll(site string) { r.Disconnect(&sites.Site{ID: site}, everyone) }

// everyone is no user's id.
const everyone = ""

func (r *Tracker) disconnectUser(site, user string) {
	if online := r.bySite[site]; online != nil && user == everyone {
		for member := range online.members {
			r.disconnectUser(site, member)
		}
	}
	if found := r.member(site, user); found != nil {
		for lease := range found.leases {
			r.end(lease)
			lease.onDisconnect()
		}
	}
}

// member needs r.mu, as do begin, end, disconnectUser and publish.
func (r *Tracker) member(site, user string) *member {
	if online := r.bySite[site]; online != nil {
		return online.members[user]
	}
	return nil
}

func (r *Tracker) end(lease *Lease) {
	found := r.member(lease.site, lease.user)
	if found == nil {
		return
	}
	r.shared.ended(lease)
	delete(found.leases, lease)
	if len(found.leases) == 0 {
		online := r.bySite[lease.site]
		delete(online.members, lease.user)
		online.removeBit(found.offset)
		r.publish(lease.site, Event{Kind: "leave", User: lease.user})
	}
}

// Has reports whether a user is online.
func (r *Tracker) Has(site *sites.Site, user string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.member(site.ID, canonicalID(site, user)) != nil
}

// Among returns those of some users who are online, in their order and as they were spelled.
func (r *Tracker) Among(site *sites.Site, ids []string) ([]string, error) {
	for _, id := range ids {
		if err := users.CheckUser(site, id); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	online := []string{}
	for _, id := range ids {
		if r.member(site.ID, canonicalID(site, id)) != nil {
			online = append(online, id)
		}
	}
	return online, nil
}

// Count returns how many of a site's users are online.
func (r *Tracker) Count(site string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if online := r.bySite[site]; online != nil {
		return len(online.members)
	}
	return 0
}

// List returns up to limit users in the order of their bits, from some bit on. If there are more,
// next is the bit to go on from, and otherwise 0.
func (r *Tracker) List(site string, from uint32, limit int) (users []string, next uint32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	users = []string{}
	if online := r.bySite[site]; online != nil {
		for offset := range online.bits.From(from) {
			if len(users) == limit {
				return users, offset
			}
			users = append(users, online.users[offset])
		}
	}
	return users, 0
}
