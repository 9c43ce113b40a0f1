package e2e

import (
	"bytes"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// Each writer has one round in flight at a time, and never sends an acked one again. So a write
// that a kill lost stays lost, and one that a retry doubled stays doubled, for the end to show.
func TestAckedWritesSurviveKill9AndApplyOnce(t *testing.T) {
	t.Parallel()
	const writers, kills, roundsPerLife = 8, 5, 200
	server := testbed.StartServer(t)
	var acked atomic.Int64
	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	rounds := make([]uint32, writers)
	for w := range uint32(writers) {
		c := server.Dial()
		running.Go(func() {
			for ; !stop.Load(); rounds[w]++ {
				id := rounds[w]*writers + w
				err := errors.Join(
					c.Increment("rounds", 1),
					c.HLL("seen").AddString(strconv.Itoa(int(id))),
					c.Bitmap("all").Set(id),
					c.Bitmap("latest").Set(id+writers),
					c.Bitmap("latest").Clear(id),
					c.Flush(t.Context()),
				)
				if err != nil {
					t.Error(err)
					return
				}
				acked.Add(1)
			}
		})
	}
	for range kills {
		goal := acked.Load() + roundsPerLife
		testbed.Eventually(t, "more acks", func() bool { return acked.Load() >= goal || t.Failed() })
		server.Restart()
	}
	stop.Store(true)
	running.Wait()
	server.Restart()

	c := server.Dial()
	for key, want := range map[string]int64{"rounds": acked.Load(), "all": acked.Load(), "latest": writers} {
		if got, err := c.Count(t.Context(), key); err != nil || got != want {
			t.Errorf("%s is %d (%v), want %d", key, got, err, want)
		}
	}
	var want hll.Sketch
	for w, done := range rounds {
		for round := range int(done) {
			want.AddString(strconv.Itoa(round*writers + w))
		}
	}
	seen, err := c.FetchSketch(t.Context(), "seen")
	check(t, err)
	if !bytes.Equal(seen.AppendDelta(nil), want.AppendDelta(nil)) {
		t.Errorf("the registers differ: counts %d, want %d", seen.Count(), want.Count())
	}
}
