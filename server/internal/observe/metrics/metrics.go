// Package metrics counts what a server does, for Prometheus and for the status page.
//
// Every label comes from a fixed list, so no site, key or address is revealed and the number of
// series is bounded.
package metrics

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store/local"
)

// Door is a way into the server.
type Door string

// The doors. Sync is the sync protocol, by websocket or by POST.
const (
	HTTP  Door = "http"
	Sync  Door = "sync"
	Redis Door = "redis"
)

// Outcome is what became of a batch.
type Outcome string

// A repeated batch had been applied before. A deferred one is to be sent again.
const (
	Applied  Outcome = "applied"
	Repeated Outcome = "repeated"
	Deferred Outcome = "deferred"
)

// scrapesAtOnce bounds the work of a route that needs no token.
const scrapesAtOnce = 4

// Recorder holds the metrics of one server. A nil Recorder counts nothing.
type Recorder struct {
	registry *prometheus.Registry
	scrapes  http.Handler
	started  time.Time
	version  string
	budget   int64

	refusals *prometheus.CounterVec
	batches  map[Outcome]prometheus.Counter
	syncs    prometheus.Histogram
	http     atomic.Int64
}

// New returns a Recorder for a server of that version, with that many bytes of memory to use.
func New(version string, budget int64) *Recorder {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	m := &Recorder{
		registry: registry, started: time.Now(), version: version, budget: budget, batches: map[Outcome]prometheus.Counter{},
		scrapes: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: scrapesAtOnce, DisableCompression: true}),
		refusals: add.NewCounterVec(prometheus.CounterOpts{
			Name: refusalsName, Help: "Requests, commands, connections and entries of batches that were turned down.",
		}, []string{"door", "reason"}),
		syncs: add.NewHistogram(prometheus.HistogramOpts{
			Name: syncsName, Help: "Time to write and sync the journal.", Buckets: prometheus.ExponentialBuckets(0.000125, 2, 17),
		}),
	}
	batches := add.NewCounterVec(prometheus.CounterOpts{Name: batchesName, Help: "Batches of the sync protocol."}, []string{"outcome"})
	for _, outcome := range []Outcome{Applied, Repeated, Deferred} {
		m.batches[outcome] = batches.WithLabelValues(string(outcome))
	}
	add.NewGauge(prometheus.GaugeOpts{Name: "headcount_memory_budget_bytes", Help: "Memory that the process may use."}).Set(float64(budget))
	add.NewGauge(prometheus.GaugeOpts{Name: "headcount_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	m.WatchDoor(HTTP, func() int { return int(m.http.Load()) })
	return m
}

// Version is the one given to New.
func (m *Recorder) Version() string { return m.version }

// WatchDoor reports a door's open connections from now on.
func (m *Recorder) WatchDoor(door Door, connections func() int) {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: connectionsName, Help: "Open connections.", ConstLabels: prometheus.Labels{"door": string(door)},
	}, func() float64 { return float64(connections()) }))
}

// WatchStore reports a store's figures from now on.
func (m *Recorder) WatchStore(keys *local.Store) { m.registry.MustRegister(storeCollector{keys}) }

// TrackConnection is an http.Server's ConnState. A connection that becomes a websocket leaves this door.
func (m *Recorder) TrackConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		m.http.Add(1)
	case http.StateHijacked, http.StateClosed:
		m.http.Add(-1)
	}
}

// Refused counts a refusal. The reason must be one of wire's constants.
func (m *Recorder) Refused(door Door, reason wire.Code) {
	if m != nil {
		m.refusals.WithLabelValues(string(door), string(reason)).Inc()
	}
}

// Batch counts a batch.
func (m *Recorder) Batch(outcome Outcome) {
	if m != nil {
		m.batches[outcome].Inc()
	}
}

// Synced notes how long a sync of the journal took.
func (m *Recorder) Synced(took time.Duration) { m.syncs.Observe(took.Seconds()) }

// ServeHTTP answers a scrape.
func (m *Recorder) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	m.scrapes.ServeHTTP(response, request)
}
