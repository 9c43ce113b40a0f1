// Package users records which users did what on which day, and answers exactly.
//
// Each event has a bitmap for each day in the site's zone, with a bit for each user. A user's bit is
// their id on a site of integer ids, and otherwise comes from a dictionary that never reuses one.
//
// A query never holds a whole bitmap. It takes a snapshot of its days and works on a chunk of users at
// a time, so its memory does not grow with their number.
package users

import (
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/rounds"
)

// Activity is the users and events of all sites in a store.
type Activity struct {
	store store.Store
	// additions gathers new users by site, so that they share a commit and do not conflict with each other.
	additions rounds.Queue[string, string, uint32]
	spans     spanCache
}

// New returns the activity in a store.
func New(keys store.Store) *Activity {
	a := &Activity{store: keys}
	a.additions.MaxItems = assignedAtOnce
	return a
}
