package wire_test

import (
	"reflect"
	"testing"

	"github.com/headcount/headcount/core/wire"
)

func TestUsersKeysParseBack(t *testing.T) {
	t.Parallel()
	if site, event, ok := wire.ParseOwnKey(wire.OwnKey("blog", "read")); !ok || site != "blog" || event != "read" {
		t.Errorf("own key: got %q %q %t", site, event, ok)
	}
	if site, event, user, ok := wire.ParseUserKey(wire.UserKey("blog", "read", "urn:7")); !ok || site != "blog" || event != "read" || user != "urn:7" {
		t.Errorf("user key: got %q %q %q %t", site, event, user, ok)
	}
	for _, key := range []string{"blog:user:read:7", "hc:blog:users", "hc:blog:me:read"} {
		if _, _, _, ok := wire.ParseUserKey(key); ok {
			t.Errorf("%q was taken for a user's key", key)
		}
	}
}

func TestAnAckCarriesItsFirsts(t *testing.T) {
	t.Parallel()
	ack := wire.Ack{Sequence: 1, Firsts: []int{0, wire.MaxEntries - 1}}
	if frames, err := wire.Parse(wire.Append(nil, ack)); err != nil || !reflect.DeepEqual(frames, []wire.Frame{ack}) {
		t.Errorf("got %#v %v", frames, err)
	}
}
