package exchange

import (
	"bytes"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	redisstore "github.com/headcount/headcount/server/internal/store/redis"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// peer is a server whose one topic is a text.
type peer struct {
	*Exchange
	says, said string
	hears      []string
	round      Round
	logged     bytes.Buffer
}

func join(t testing.TB, url, says string) *peer {
	t.Helper()
	engine, err := redisstore.Open(t.Context(), redisstore.Options{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() })
	// Servers are ranked by the millisecond of their start.
	time.Sleep(time.Millisecond)
	p := &peer{says: says}
	p.Exchange = Join(t.Context(), engine, slog.New(slog.NewTextHandler(&p.logged, nil)), Topic{
		Name: "texts",
		Capture: func(string) *Writer {
			if p.says == p.said {
				return nil
			}
			w := NewWriter()
			w.Text(p.says)
			p.said = p.says
			return w
		},
		Merge: func(round Round) { p.round, p.hears = round, slices.Sorted(maps.Values(Parse(round, (*Reader).Text))) },
	})
	return p
}

func (p *peer) expect(t *testing.T, leads bool, hears ...string) {
	t.Helper()
	p.exchangeOnce(t.Context())
	if !slices.Equal(p.hears, hears) || p.round.IsLeader != leads {
		t.Fatalf("%.9q hears %.9q and leads: %t; want %.9q and %t", p.says, p.hears, p.round.IsLeader, hears, leads)
	}
}

func TestServersHearEachOtherAndTheOldestLeads(t *testing.T) {
	t.Parallel()
	engine := testbed.StartCluster(t, false)
	a, b, c := join(t, engine.URL(), "a"), join(t, engine.URL(), "b"), join(t, engine.URL(), "c")
	a.expect(t, true, "b", "c")
	b.says = "b2"
	b.expect(t, false, "a", "c")
	engine.MoveSlotOf(t, "{presence}", 0)
	c.expect(t, false, "a", "b2")
	if a.round.Secret == "" || a.round.Secret != c.round.Secret {
		t.Errorf("the secrets are %q and %q", a.round.Secret, c.round.Secret)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	a.Run(stopped)
	b.expect(t, true, "c")
}

func TestWhatTheEngineLosesIsSentAgain(t *testing.T) {
	t.Parallel()
	address := testbed.StartRedis(t)
	a, b := join(t, "redis://"+address, "a"), join(t, "redis://"+address, "b")
	other := redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { _ = other.Close() })
	other.FlushAll(t.Context())
	a.expect(t, false)
	a.expect(t, true)
	b.expect(t, false, "a")
	b.expect(t, false, "a")
	a.expect(t, true, "b")
	if a.logged.Len() > 0 {
		t.Error(a.logged.String())
	}
}

func TestATopicIsBoundedOverAllServers(t *testing.T) {
	t.Parallel()
	url, half := "redis://"+testbed.StartRedis(t), strings.Repeat("x", redisstore.MaxTopicSize/2)
	a, b := join(t, url, half), join(t, url, half)
	a.expect(t, true)
	b.expect(t, false, half)
	if !strings.Contains(b.logged.String(), "other servers do not see") {
		t.Errorf("the log has %q", b.logged.String())
	}
	b.says = "b"
	b.expect(t, false, half)
	a.expect(t, true, "b")
}

func TestAnotherVersionIsLeftOutAndNamed(t *testing.T) {
	t.Parallel()
	url := "redis://" + testbed.StartRedis(t)
	a := join(t, url, "a")
	join(t, url, "b")
	if _, _, err := a.engine.ExchangeSnapshots(t.Context(), snapshotTTL, []redisstore.Snapshot{{Name: "texts/z", Edition: 1, Data: []byte{version + 1, 0}}}, nil); err != nil {
		t.Fatal(err)
	}
	a.expect(t, true, "b")
	if !strings.Contains(a.logged.String(), "has version 2") {
		t.Errorf("the log has %q", a.logged.String())
	}
}

// BenchmarkFetch reports the engine's CPU time for each byte that a server reads.
func BenchmarkFetch(b *testing.B) {
	const servers, size = 15, 1 << 20
	address := testbed.StartRedis(b)
	reader, other := join(b, "redis://"+address, "a"), redis.NewClient(&redis.Options{Addr: address})
	b.Cleanup(func() { _ = other.Close() })
	var own []redisstore.Snapshot
	for i := range servers {
		own = append(own, redisstore.Snapshot{Name: "large/" + strconv.Itoa(i), Edition: 1, Data: bytes.Repeat([]byte{byte(i)}, size)})
	}
	spent := func() (seconds float64) {
		for _, field := range []string{"used_cpu_sys", "used_cpu_user"} {
			part, _ := strconv.ParseFloat(other.InfoMap(b.Context(), "cpu").Item("CPU", field), 64)
			seconds += part
		}
		return seconds
	}
	exchangeOnce := func(own []redisstore.Snapshot) {
		if live, _, err := reader.engine.ExchangeSnapshots(b.Context(), time.Hour, own, nil); err != nil || len(live) < servers {
			b.Fatal(len(live), err)
		}
	}
	exchangeOnce(own)
	before := spent()
	for b.Loop() {
		exchangeOnce(nil)
	}
	b.ReportMetric((spent()-before)*1e9/float64(b.N)/(servers*size), "engine-ns/B")
}
