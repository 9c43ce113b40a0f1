package access

import (
	"context"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

type absentStore struct{ store.Store }

func (absentStore) Lookup(context.Context, ...string) ([][]byte, error) {
	return nil, fault.New(wire.CodeBusy, "away")
}

func TestATokenThatCannotBeLookedUpIsNeverRefusedForGood(t *testing.T) {
	t.Parallel()
	gate := NewGate(NewFeatures(absentStore{}, false), "admin")
	for attempt := range 2 * maxGuesses {
		if _, err := gate.Identify(t.Context(), Peer{}, "e30.e30.signature", "blog"); fault.Of(err).Code != wire.CodeBusy {
			t.Fatalf("attempt %d: %v", attempt, err)
		}
	}
}
