package faults

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestTrialKill(t *testing.T) {
	t.Parallel()
	kills, random := sized(3, 200), rand.New(rand.NewPCG(1, 9))
	s, writers := testbed.StartServer(t, "--memory", "64MiB"), mixedWriters()
	d := threeDoorsOf(t, s)
	var evictions float64
	var killsAtStart int
	for round := range kills {
		evictions += killUnderLoad(t, s, d, writers, time.Duration(random.IntN(300))*time.Millisecond)
		d.close()
		if round%4 == 1 {
			killsAtStart++
			killWhileStarting(t, s, time.Duration(random.IntN(200))*time.Millisecond)
		}
		s.Restart()
		d = threeDoorsOf(t, s)
		auditEach(t, d, writers)
	}
	t.Logf("%d kills under load and %d more soon after a start; %.0f evictions", kills, killsAtStart, evictions)
	for _, writer := range writers {
		if writer.acks < kills {
			t.Errorf("%s had too few turns", writer.name)
		}
		t.Logf("%s: %d acked writes, and %d stored whose ack was lost", writer.name, writer.acks, writer.landed)
	}
}

// killUnderLoad waits until this run of the server has both evicted and written back, and then for delay.
func killUnderLoad(t *testing.T, s *testbed.Server, d *threeDoors, writers []*modelWriter, delay time.Duration) (evictions float64) {
	var (
		writing sync.WaitGroup
		killed  atomic.Bool
	)
	defer func() {
		killed.Store(true)
		s.Kill()
		writing.Wait()
	}()
	for _, writer := range writers {
		writing.Go(func() {
			err := writer.step(d)
			for err == nil {
				err = writer.step(d)
			}
			if !killed.Load() {
				t.Errorf("%s failed before the kill: %v", writer.name, err)
			}
		})
	}
	var mostDirty float64
	testbed.Eventually(t, "eviction and write-back", func() bool {
		time.Sleep(20 * time.Millisecond) // a scrape is not free
		figures := d.scrape(t, "headcount_evictions_total", "headcount_dirty_keys")
		evictions, mostDirty = figures[0], max(mostDirty, figures[1])
		// Only write-back lowers the number of dirty keys.
		return evictions > 0 && figures[1] < mostDirty
	})
	time.Sleep(delay)
	return evictions
}

// killWhileStarting aims at the replay of the journal.
func killWhileStarting(t *testing.T, s *testbed.Server, delay time.Duration) {
	command := testbed.Command(t, "serve", "--data", s.Data, "--http", "127.0.0.1:0", "--memory", "64MiB")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	time.Sleep(delay)
	if err := command.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = command.Wait() // it reports the kill
}
