package faults

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

const (
	floodCallers = 100
	// Beside those of its callers' connections, a server may have this many more goroutines than when idle.
	spareGoroutines = 200
	floodMemory     = 64 << 20
)

// The engine syncs before it answers, so that a kill loses nothing of its own. A restart also drops its scripts.
func TestTrialEngineAway(t *testing.T) {
	t.Parallel()
	durable := []string{"--appendonly", "yes", "--appendfsync", "always"}
	for _, way := range []string{"killed", "frozen"} {
		for _, shape := range sized([]string{"single"}, engineShapes) {
			t.Run(way+","+shape, func(t *testing.T) {
				t.Parallel()
				f := startDeployment(t, startEngine(t, shape, durable...), "&read_timeout=1s")
				signal := func(signal syscall.Signal) {
					for _, node := range f.engine.Primaries {
						if err := syscall.Kill(node.PID(), signal); err != nil {
							t.Fatal(err)
						}
					}
				}
				if way == "frozen" {
					surviveOutage(t, f, func() { signal(syscall.SIGSTOP) }, func() { signal(syscall.SIGCONT) })
					return
				}
				surviveOutage(t, f, func() { signal(syscall.SIGKILL) }, func() {
					for _, node := range f.engine.Primaries {
						node.Restart(t)
					}
				})
			})
		}
	}
}

func surviveOutage(t *testing.T, f *deployment, leave, comeBack func()) {
	d := doorsOf(t, f.servers[0])
	d.ask("PUT /v1/sites/blog", `{"origins":["*"],"public":[{"prefix":"blog:n:","type":"counter"}]}`)
	page := connectVisitor(t, d, 1)
	if err := page.visit(); err != nil {
		t.Fatal(err)
	}
	idle := d.metrics()
	leave()

	var asking sync.WaitGroup
	for route, body := range map[string]string{"GET /readyz": "", "GET /v1/pfcount?key=seen": "", "POST /v1/pfadd": `{"key":"k","elements":["a"]}`} {
		asking.Go(func() {
			if status, answer, err := d.send("", route, body); status != http.StatusServiceUnavailable || !strings.Contains(string(answer), `"busy"`) {
				t.Errorf("%s: %d %s %v", route, status, answer, err)
			}
		})
	}
	message := page.nextMessage()
	asking.Go(func() {
		if retry, err := page.offer(message); err != nil || retry == nil || retry.Code != wire.CodeBusy {
			t.Errorf("over a websocket: %+v, %v", retry, err)
		}
	})
	flood := floodBatches(d, sized(floodCallers, 10*floodCallers))
	var goroutines, memory float64
	asking.Go(func() {
		if acked := postAll(d, flood); acked > 0 {
			t.Errorf("%d batches were acked with the engine away", acked)
		}
	})
	asked := make(chan struct{})
	go func() { asking.Wait(); close(asked) }()
	for waiting := true; waiting; waiting = pauseUnless(asked) {
		now := d.metrics()
		goroutines = max(goroutines, now["go_goroutines"]-idle["go_goroutines"])
		memory = max(memory, now["process_resident_memory_bytes"]-idle["process_resident_memory_bytes"])
	}
	if goroutines > 2*floodCallers+spareGoroutines || memory > floodMemory {
		t.Errorf("the server grew by %.0f goroutines and %.0f bytes", goroutines, memory)
	}

	comeBack()
	testbed.Eventually(t, "/readyz", func() bool { status, _, _ := d.send("", "GET /readyz", ""); return status == http.StatusOK })
	testbed.Eventually(t, "the flood's acks", func() bool { return postAll(d, flood) == len(flood) })
	// The first socket has answered no pings meanwhile.
	if err := connectVisitor(t, d, 1).deliver(message); err != nil {
		t.Fatal(err)
	}
	f.awaitAcks()
	acked, lost := f.finish(true)
	count, err := d.Dial().Count(t.Context(), "blog:n:flood")
	if views := d.ask("GET /v1/sites/blog/stats", "").Views; views != 2 || count != int64(len(flood)) || err != nil {
		t.Errorf("%d views of 2, and %d increments of %d: %v", views, count, len(flood), err)
	}
	t.Logf("%d batches turned away, then counted once; at most %.0f more goroutines and %.1f MiB; %d acked writes, %d lost",
		len(flood), goroutines, memory/(1<<20), acked, lost)
}

// floodBatches are each an increment from a writer of its own.
func floodBatches(d doors, count int) (messages []string) {
	for i := range count {
		batch := wire.Batch{Sequence: 1, Entries: wire.AppendEntry(nil, wire.Entry{Kind: wire.Increment, Key: "blog:n:flood", Amount: 1})}
		copy(batch.Writer[:], fmt.Sprint("flood", i))
		messages = append(messages, d.message(batch))
	}
	return messages
}

// postAll posts each message once, from an address of its own. Each must be acked, or else told busy.
func postAll(d doors, messages []string) (acked int) {
	var (
		posting sync.WaitGroup
		mutex   sync.Mutex
	)
	for caller := range floodCallers {
		posting.Go(func() {
			for i := caller; i < len(messages); i += floodCallers {
				status, answer, err := d.send(fmt.Sprintf("10.1.%d.%d", i>>8, i&255), "POST /v1/sync", messages[i])
				frames, _ := wire.Parse(answer)
				if hasAck(frames) {
					mutex.Lock()
					acked++
					mutex.Unlock()
				} else if !strings.Contains(string(answer), string(wire.CodeBusy)) {
					d.t.Errorf("POST /v1/sync: %d %q %v", status, answer, err)
				}
			}
		})
	}
	posting.Wait()
	return acked
}

func hasAck(frames []wire.Frame) bool {
	return slices.ContainsFunc(frames, func(frame wire.Frame) bool { ack, ok := frame.(wire.Ack); return ok && len(ack.Refusals) == 0 })
}

// pauseUnless reports whether done is still open after a pause.
func pauseUnless(done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	case <-time.After(100 * time.Millisecond):
		return true
	}
}
