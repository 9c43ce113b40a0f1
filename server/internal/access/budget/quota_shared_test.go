package budget

import (
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

func TestARecountCreatesNoRecord(t *testing.T) {
	t.Parallel()
	keys := stores.Open(t)
	recountSlots(t.Context(), keys, "blog:", slots{Taken: 5, CountedAt: time.Now()})
	if row, err := slotsIn(keys).Get(t.Context(), "blog:"); err != nil || row.Exists() {
		t.Errorf("got %+v, %v", row.Value, err)
	}
}
