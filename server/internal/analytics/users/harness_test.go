package users

import (
	"reflect"
	"testing"

	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

// app is a site in a real store.
type app struct {
	*Activity
	t    *testing.T
	site *sites.Site
	// elsewhere is the same store, as another server has it.
	elsewhere store.Store
}

func newApp(t *testing.T, kindOfID string) app {
	keys := stores.OpenShared(t, 2)
	return app{New(keys[0]), t, &sites.Site{ID: "app", UserIDs: kindOfID}, keys[1]}
}

func withEachKindOfID(t *testing.T, test func(app)) {
	for _, kind := range []string{"string", "integer"} {
		t.Run(kind, func(t *testing.T) { test(newApp(t, kind)) })
	}
}

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	succeed(err)
	return value
}

func (a app) expect(what, got, want any) {
	a.t.Helper()
	if !reflect.DeepEqual(got, want) {
		a.t.Fatalf("%+v: got %+v, want %+v", what, got, want)
	}
}

func (a app) checkIn(c CheckIn, today string) bool {
	first, _, err := a.CheckIn(a.t.Context(), a.site, c, today)
	succeed(err)
	return first
}

// listed pages through some users, checks that the list is as long as their count, and closes them.
func (a app) listed(users *Selection) set {
	a.t.Helper()
	defer users.Close()
	all, rows := set{}, uint64(0)
	for after, more := int64(-1), true; more; more = after >= 0 {
		ids, next, err := users.Page(a.t.Context(), after, 7)
		succeed(err)
		for _, id := range ids {
			all[id] = true
		}
		after, rows = next, rows+uint64(len(ids))
	}
	a.expect("rows", rows, users.Count())
	return all
}
