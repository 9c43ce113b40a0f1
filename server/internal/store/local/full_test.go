package local

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/headcount/headcount/server/internal/store/local/disk"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

func TestAFullDiskRefusesWritesUntilThereIsSpace(t *testing.T) {
	t.Parallel()
	var writesLeft atomic.Int64
	writesLeft.Store(1 << 40)
	options := Options{tune: tiny, FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		takesSpace := op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt
		if takesSpace && writesLeft.Add(-1) < 0 {
			return disk.NoSpaceErrors[0]
		}
		return nil
	}))}
	s, random, model := open(t, options), rand.New(rand.NewPCG(3, 4)), storetest.Model{}
	var sequence uint64
	for range 8 {
		writesLeft.Store(random.Int64N(300))
		for full := false; !full; {
			sequence++
			batch := randomBatch(random, sequence)
			for _, change := range batch.Changes {
				model.Apply(change)
			}
			_, err := s.Apply(t.Context(), batch)
			full = err != nil
			if !full {
				continue
			}
			if !errors.Is(err, disk.ErrFull) || !errors.Is(s.Ready(t.Context()), disk.ErrFull) {
				t.Fatalf("the write gave %v, and Ready %v", err, s.Ready(t.Context()))
			}
			writesLeft.Store(1 << 40)
			eventually(t, "the batch is taken", func() bool {
				_, err := s.Apply(t.Context(), batch)
				return err == nil && s.Ready(t.Context()) == nil
			})
		}
	}
	if difference := model.Difference(t, reopen(t, s, options)); difference != "" {
		t.Fatal(difference)
	}
}
