package users

import (
	"context"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
)

// maxMarks of the longest ids still fit in what a server may publish to the others.
const maxMarks = 50_000

type siteUser struct{ site, user string }

// mark is a lease that a timer holds, in place of a connection.
type mark struct {
	lease  *Lease
	offset uint32
	until  time.Time
	timer  *time.Timer
}

// Mark keeps all of some users online for a time, or fails for all. It never shortens an earlier
// mark, since that may be another server's.
func (r *Tracker) Mark(ctx context.Context, site *sites.Site, users []string, duration time.Duration) error {
	offsets, err := r.activity.Assign(ctx, site, users...)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	keys, added := make([]siteUser, len(users)), map[siteUser]bool{}
	for i, user := range users {
		if keys[i] = (siteUser{site.ID, canonicalID(site, user)}); r.marks[keys[i]] == nil {
			added[keys[i]] = true
		}
	}
	if len(r.marks)+len(added) > maxMarks {
		return fault.New(wire.CodeBusy, "a server keeps at most %d users marked online", maxMarks)
	}
	until := time.Now().Add(duration)
	for i, key := range keys {
		switch m := r.marks[key]; {
		case m == nil:
			r.beginMark(key, offsets[i], until)
		case m.offset != offsets[i]:
			// The user was erased and is back. Renewals would keep the old bit online for good.
			r.endMark(key)
			r.beginMark(key, offsets[i], until)
		case until.After(m.until):
			m.until = until
			m.timer.Reset(duration)
		}
	}
	return nil
}

// beginMark needs r.mu, as does endMark.
func (r *Tracker) beginMark(key siteUser, offset uint32, until time.Time) {
	m := &mark{lease: &Lease{site: key.site, user: key.user, onDisconnect: func() { r.endMark(key) }}, offset: offset, until: until}
	m.timer = time.AfterFunc(time.Until(until), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		// The mark may have been renewed or ended while this waited for the lock.
		if r.marks[key] == m && !time.Now().Before(m.until) {
			r.endMark(key)
		}
	})
	r.marks[key] = m
	r.begin(m.lease, offset)
	r.shared.began(m.lease, offset)
}

func (r *Tracker) endMark(key siteUser) {
	m := r.marks[key]
	delete(r.marks, key)
	m.timer.Stop()
	r.end(m.lease)
}
