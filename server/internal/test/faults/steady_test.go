package faults

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

const (
	steadyBudget = 96 << 20
	steadyOrigin = "https://steady.example"
	// openTabs is how many sockets are kept. Each new one closes the oldest.
	openTabs = 20
)

func TestTrialSteadyLoad(t *testing.T) {
	duration, pace := sized(4*time.Second, 20*time.Minute), sized(10*time.Millisecond, 50*time.Millisecond)
	s, writers := testbed.StartServer(t, "--memory", fmt.Sprint(steadyBudget), "--trusted-proxy", "127.0.0.0/8"), mixedWriters()
	d, bulk := threeDoorsOf(t, s), writers[len(writers)-1]
	if _, err := d.request("PUT /v1/sites/steady", `{"origins":["`+steadyOrigin+`"]}`); err != nil {
		t.Fatal(err)
	}
	stepEach(t, d, bulkKeys, bulk)

	var (
		tabs               [openTabs]*syncSocket
		memory, goroutines []float64
		turns              int
	)
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	// A slow machine takes longer, so that there are samples to compare.
	for end := time.Now().Add(duration); time.Now().Before(end) || turns < 6*openTabs; turns++ {
		<-ticker.C
		if oldest := tabs[turns%openTabs]; oldest != nil {
			_ = oldest.Close()
		}
		tabs[turns%openTabs] = openTab(t, d, turns)
		stepEach(t, d, 1, writers[turns%len(writers)])
		if err := d.redis.Set(t.Context(), fmt.Sprint("brief:", turns), strings.Repeat("x", 1000), 2*time.Second).Err(); err != nil {
			t.Fatal(err)
		}
		if turns%openTabs == openTabs-1 {
			report := []string{"stats", "pages", "referrers", "online"}[turns/openTabs%4]
			if _, err := d.request("GET /v1/sites/steady/"+report, ""); err != nil {
				t.Fatal(err)
			}
			figures := d.scrape(t, "process_resident_memory_bytes", "go_goroutines")
			memory, goroutines = append(memory, figures[0]/(1<<20)), append(goroutines, figures[1])
		}
	}
	auditEach(t, d, writers)
	if stats, err := d.request("GET /v1/sites/steady/stats", ""); err != nil || !strings.Contains(stats, fmt.Sprintf(`"views":%d`, turns)) {
		t.Errorf("after %d visits the site has %s %v", turns, stats, err)
	}

	mebibytes, running := mediansOfThirds(memory), mediansOfThirds(goroutines)
	t.Logf("%d visits; medians of each third: %.1f MiB resident, %.0f goroutines; at most %.1f MiB of a budget of %d",
		turns, mebibytes, running, slices.Max(memory), steadyBudget>>20)
	// In a few seconds the caches are still filling.
	if mebibytes[2] > mebibytes[1]*sized(1.5, 1.1) || mebibytes[2] > steadyBudget>>20 {
		t.Error("memory did not level off within the budget")
	}
	if running[2] > running[1]+openTabs {
		t.Error("goroutines did not level off")
	}
}

// openTab is a new visitor's page: a socket, a view, a presence lease and a writer never seen again.
func openTab(t *testing.T, d *threeDoors, turn int) *syncSocket {
	tab, err := d.dialSync(http.Header{
		"Origin":          {steadyOrigin},
		"User-Agent":      {"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"},
		"X-Forwarded-For": {fmt.Sprintf("198.18.%d.%d", turn/250%8, 1+turn%250)},
	}, wire.Hello{Site: "steady"})
	if err != nil {
		t.Fatal(err)
	}
	id := binary.BigEndian.AppendUint64(nil, uint64(turn+1))
	batch := wire.Batch{Sequence: 1, Entries: wire.AppendEntry(nil, wire.Entry{
		Kind: wire.Visit, Key: fmt.Sprint("/page/", turn%200),
		Visit: &wire.VisitValue{Identity: wire.ByRegister, Register: hll.RegisterOf(id), Referrer: fmt.Sprintf("site%d.example", turn%30)},
	})}
	copy(batch.Writer[:], id)
	if err := tab.deliver(batch, wire.Here{Token: string(id)}); err != nil {
		t.Fatal(errors.Join(err, tab.Close()))
	}
	return tab
}

func mediansOfThirds(samples []float64) (medians [3]float64) {
	for i := range medians {
		third := slices.Sorted(slices.Values(samples[i*len(samples)/3 : (i+1)*len(samples)/3]))
		medians[i] = third[len(third)/2]
	}
	return medians
}
