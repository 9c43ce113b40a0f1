package users

import (
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/test/testbed"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

func TestANewcomerDoesNotInheritBitsThatAFailoverOrphaned(t *testing.T) {
	t.Parallel()
	keys := stores.Connect(t, "redis://"+testbed.StartRedis(t))
	a := app{Activity: New(keys), t: t, site: &sites.Site{ID: "app", UserIDs: "string"}}
	must(keys.Apply(t.Context(), store.Batch{Changes: []store.Change{{Op: store.SetBits, Key: sites.UsersKey("app"), Bits: bitmap.Of(0, 2)}}}))
	a.expect("bob's bit", must(a.Assign(t.Context(), a.site, "bob")), []uint32{3})
	must(keys.Apply(t.Context(), store.Batch{Changes: []store.Change{{Op: store.SetBits, Key: sites.UsersKey("app"), Bits: bitmap.Of(5)}}}))
	a.expect("two more, past a gap", must(a.Assign(t.Context(), a.site, "cy", "di")), []uint32{6, 7})
}
