package ingest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/sites"
)

const (
	maxStatuses = 10_000
	// Beside its status, a site has one under SITE/REASON for each reason for a refusal. So one kind, such
	// as a bot's, never hides another.
	reasonMark = "/"
)

// Status is what was last heard from a site's pages. It holds nothing about a visitor.
type Status struct {
	LastVisit   *LastVisit   `json:"last_visit"`
	LastRefusal *LastRefusal `json:"last_refusal"`
	// deletedAt is when the site was deleted, in Unix milliseconds. What other servers heard before that is ignored.
	deletedAt int64
}

// LastVisit is when a visit arrived, and on which page.
type LastVisit struct {
	At   time.Time `json:"at"`
	Path string    `json:"path"`
}

// LastRefusal is when a visit or a Hello was refused, and why.
type LastRefusal struct {
	At      time.Time `json:"at"`
	Code    wire.Code `json:"code"`
	Message string    `json:"message"`
}

type statuses struct {
	mu     sync.Mutex
	bySite map[string]Status
	// revision rises with every change.
	revision uint64
	// shared says that other servers hold statuses too.
	shared bool
}

func (s *statuses) edit(site string, change func(*Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, known := s.bySite[site]
	if !known && len(s.bySite) >= maxStatuses {
		for other := range s.bySite {
			delete(s.bySite, other)
			break
		}
	}
	change(&status)
	s.bySite[site] = status
	s.revision++
}

func (rc *Receiver) timestamp() time.Time { return rc.now().UTC().Truncate(time.Millisecond) }

// Refused notes a refusal, if there is such a site.
func (rc *Receiver) Refused(ctx context.Context, id string, code wire.Code, message string) {
	site, err := rc.sites.Get(ctx, id)
	if err != nil {
		return
	}
	refusal := &LastRefusal{At: rc.timestamp(), Code: code, Message: message}
	for _, key := range []string{site.ID, site.ID + reasonMark + refusal.reason()} {
		rc.statuses.edit(key, func(s *Status) { s.LastRefusal = refusal })
	}
}

// Origin returns the origin that was refused, if that was the reason and the request named one.
func (r *LastRefusal) Origin() string {
	if r.Code != wire.CodeOriginNotAllowed {
		return ""
	}
	return sites.RefusedOrigin(r.Message)
}

// reason is the code, but sets an origin that the owner could add apart from one that names no page.
func (r *LastRefusal) reason() string {
	if strings.Contains(r.Origin(), "://") {
		return "page"
	}
	return string(r.Code)
}

// Refusals returns a site's last refusal for each reason, the newest first. It leaves out that of an
// origin which the site now allows.
func (rc *Receiver) Refusals(site *sites.Site) (refusals []*LastRefusal) {
	s := &rc.statuses
	s.mu.Lock()
	defer s.mu.Unlock()
	prefix, deletedAt := site.ID+reasonMark, s.bySite[site.ID].deletedAt
	for key, status := range s.bySite {
		r := status.LastRefusal
		if r == nil || !strings.HasPrefix(key, prefix) || r.At.UnixMilli() <= deletedAt {
			continue
		}
		if r.Code != wire.CodeOriginNotAllowed || !site.Allows(r.Origin(), "") {
			refusals = append(refusals, r)
		}
	}
	slices.SortFunc(refusals, func(a, b *LastRefusal) int { return b.At.Compare(a.At) })
	return refusals
}

// Status returns a site's status.
func (rc *Receiver) Status(site string) Status {
	rc.statuses.mu.Lock()
	defer rc.statuses.mu.Unlock()
	return rc.statuses.bySite[site]
}

// Forget drops the status of a deleted site.
func (rc *Receiver) Forget(site string) {
	if rc.statuses.shared {
		rc.statuses.edit(site, func(s *Status) { *s = Status{deletedAt: rc.now().UnixMilli()} })
		return
	}
	rc.statuses.mu.Lock()
	defer rc.statuses.mu.Unlock()
	maps.DeleteFunc(rc.statuses.bySite, func(key string, _ Status) bool { return key == site || strings.HasPrefix(key, site+reasonMark) })
}
