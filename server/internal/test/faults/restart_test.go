package faults

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/client"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// clientsPerAddress stays under the server's limit.
const clientsPerAddress = 1000

type returningClient struct {
	*client.Client
	// dialled is when it last dialled, in Unix milliseconds.
	dialled atomic.Int64
}

func TestTrialRestart(t *testing.T) {
	t.Parallel()
	s := testbed.StartServer(t)
	clients := make([]returningClient, sized(300, 10_000))
	forEachClient(t, clients, func(i int, c *returningClient) (err error) {
		dialer := &net.Dialer{
			LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(1+i/clientsPerAddress))},
			Control: func(string, string, syscall.RawConn) error {
				c.dialled.Store(time.Now().UnixMilli())
				return nil
			},
		}
		c.Client, err = client.Dial(t.Context(), client.Config{Server: s.URL, Token: s.AdminToken, Timeout: 5 * time.Minute, Dialer: dialer})
		if err == nil {
			t.Cleanup(func() { _ = c.Close() })
		}
		return err
	})

	var elements hll.Sketch
	written := 0
	writeOnceEach := func() {
		for i := range clients {
			c, element := &clients[i], strconv.Itoa(written)
			if err := errors.Join(c.Increment("counter:all", 1), c.Bitmap("bits:all").Set(uint32(written)), c.HLL("hll:all").AddString(element)); err != nil {
				t.Fatal(err)
			}
			elements.AddString(element)
			written++
		}
	}
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill} {
		writeOnceEach()
		// One ack shows that the others' batches are under way.
		if err := clients[len(clients)/2].Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
		stopped := time.Now()
		if err := s.Signal(signal); err != nil && signal != os.Kill {
			t.Fatal(err)
		}
		writeOnceEach()
		s.Restart()
		forEachClient(t, clients, func(_ int, c *returningClient) error { return c.Flush(t.Context()) })
		took := time.Since(stopped)

		want := keyValues{"counter:all": int64(written), "bits:all": int64(written), "hll:all": int64(elements.Count())}
		if differences := mustReadValues(t, threeDoorsOf(t, s), want).differences(want); differences != "" {
			t.Fatalf("server %v:%s", signal, differences)
		}
		span, busiest := spreadOfReturns(clients)
		if span < 100*time.Millisecond || busiest == len(clients) {
			t.Errorf("server %v: the clients came back together, within %v", signal, span)
		}
		t.Logf("server %v: %d clients were back and acked %v after the signal; they dialled over %v, at most %d in 100 ms; the total is %d",
			signal, len(clients), took.Round(time.Millisecond), span, busiest, written)
	}
}

func forEachClient(t *testing.T, clients []returningClient, do func(int, *returningClient) error) {
	t.Helper()
	const lanes = 16
	var running sync.WaitGroup
	failures := make([]error, lanes)
	for lane := range lanes {
		running.Go(func() {
			for i := lane; i < len(clients) && failures[lane] == nil; i += lanes {
				failures[lane] = do(i, &clients[i])
			}
		})
	}
	running.Wait()
	if err := errors.Join(failures...); err != nil {
		t.Fatal(err)
	}
}

// spreadOfReturns gives the time from the first successful dial to the last, and the most in 100 ms.
func spreadOfReturns(clients []returningClient) (span time.Duration, busiest int) {
	times := make([]int64, len(clients))
	for i := range clients {
		times[i] = clients[i].dialled.Load()
	}
	slices.Sort(times)
	for i, start := range times {
		end, _ := slices.BinarySearch(times, start+100)
		busiest = max(busiest, end-i)
	}
	return time.Duration(times[len(times)-1]-times[0]) * time.Millisecond, busiest
}
