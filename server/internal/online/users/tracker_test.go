package users

import (
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/analytics/users"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

type fixture struct {
	*Tracker
	t        *testing.T
	registry *sites.Registry
	site     *sites.Site
}

func newFixture(t *testing.T) fixture {
	keys := stores.Open(t)
	registry := sites.NewRegistry(keys, false)
	site, err := registry.Put(t.Context(), "blog", sites.Patch{UserIDs: new("integer")})
	if err != nil {
		t.Fatal(err)
	}
	return fixture{New(keys, users.New(keys)), t, registry, site}
}

func (f fixture) join(user string, onDisconnect func()) *Lease {
	lease, err := f.Join(f.t.Context(), f.site, user, onDisconnect)
	if err != nil {
		f.t.Fatal(err)
	}
	return lease
}

// mirror does one turn of Run, and describes the bitmap.
func (f fixture) mirror(renew bool) store.Info {
	if _, err := f.store.Apply(f.t.Context(), f.takeChanges(renew)...); err != nil {
		f.t.Fatal(err)
	}
	infos, err := f.store.Stat(f.t.Context(), sites.OnlineKey("blog"))
	if err != nil {
		f.t.Fatal(err)
	}
	return infos[0]
}

func TestTheMirrorDoesNotOutliveItsServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.join("7", nil)
	for _, renew := range []bool{false, true} {
		if info := f.mirror(renew); info.Count != 1 || info.Deadline == 0 || info.Deadline > time.Now().Add(mirrorTTL).UnixMilli() {
			t.Errorf("renew %t: got %+v, want one bit and a short life", renew, info)
		}
	}
	if err := New(f.store, f.activity).ClearMirrors(t.Context(), f.registry); err != nil {
		t.Fatal(err)
	}
	if info := f.mirror(false); info.Type != store.Missing {
		t.Errorf("a new start left %+v", info)
	}
	if info := f.mirror(true); info.Count != 1 {
		t.Errorf("a renewal did not repair the bitmap: %+v", info)
	}
}

func TestExpelEndsEveryLeaseOfOneUser(t *testing.T) {
	t.Parallel()
	f, told := newFixture(t), 0
	old := f.join("7", func() { told++ })
	f.join("007", func() { told++ })
	f.join("8", nil)
	f.Disconnect(f.site, "7")
	if told != 2 || f.Has(f.site, "7") || f.mirror(false).Count != 1 {
		t.Fatalf("%d holders were told, and %d users are online", told, f.Count("blog"))
	}
	f.join("7", nil)
	f.Leave(old)
	if !f.Has(f.site, "7") {
		t.Error("an expelled lease ended a later one")
	}
}

func TestListenersAreBounded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	slow, _, _ := f.Listen("blog")
	for range maxListeners - 1 {
		_, _, _ = f.Listen("shop")
	}
	if _, _, err := f.Listen("blog"); err == nil {
		t.Error("a listener was taken past the limit")
	}
	for range maxBehind {
		f.Leave(f.join("7", nil))
	}
	listened := 0
	for range slow {
		listened++
	}
	if _, _, err := f.Listen("blog"); listened != maxBehind || err != nil {
		t.Errorf("a slow listener heard %d events, and its place gave %v", listened, err)
	}
}
