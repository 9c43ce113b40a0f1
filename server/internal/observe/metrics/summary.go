package metrics

import (
	"time"

	dto "github.com/prometheus/client_model/go"
)

// The metrics that a Summary is read from.
const (
	connectionsName = "headcount_connections"
	batchesName     = "headcount_batches_total"
	refusalsName    = "headcount_refusals_total"
	syncsName       = "headcount_sync_seconds"
	keysName        = "headcount_keys"
	keyMemoryName   = "headcount_key_memory_bytes"
	keyRoomName     = "headcount_key_memory_limit_bytes"
	diskName        = "headcount_disk_bytes"
	evictionsName   = "headcount_evictions_total"
	coldReadsName   = "headcount_cold_reads_total"
	residentName    = "process_resident_memory_bytes"
)

// Summary is the metrics in a form for people. Counts run from the server's start.
type Summary struct {
	Version       string           `json:"version"`
	UptimeSeconds int64            `json:"uptime_seconds"`
	Memory        memory           `json:"memory"`
	Keys          int64            `json:"keys"`
	DiskBytes     int64            `json:"disk_bytes"`
	Evictions     int64            `json:"evictions"`
	ColdReads     int64            `json:"cold_reads"`
	Connections   map[string]int64 `json:"connections"`
	Batches       map[string]int64 `json:"batches"`
	Refusals      []refusal        `json:"refusals"`
	Sync          latency          `json:"sync"`
	// Engine is nil for the embedded store.
	Engine *engine `json:"engine,omitempty"`
}

type engine struct {
	RoundTrips int64 `json:"round_trips"`
	Commands   int64 `json:"commands"`
}

type memory struct {
	// Resident is nil where the system does not tell.
	Resident  *int64 `json:"resident_bytes"`
	Budget    int64  `json:"budget_bytes"`
	Keys      int64  `json:"key_bytes"`
	KeysLimit int64  `json:"key_limit_bytes"`
}

type refusal struct {
	Door   string `json:"door"`
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
}

type latency struct {
	Count uint64  `json:"count"`
	Mean  float64 `json:"mean_seconds"`
	// P99 is the bound of a bucket. It is nil with no syncs, or past the last bucket.
	P99 *float64 `json:"p99_seconds"`
}

// Summarize reads what a scrape would, so the two cannot disagree.
func (m *Recorder) Summarize() (Summary, error) {
	families, err := m.registry.Gather()
	s := Summary{
		Version: m.version, UptimeSeconds: int64(time.Since(m.started).Seconds()), Memory: memory{Budget: m.budget},
		Connections: map[string]int64{}, Batches: map[string]int64{}, Refusals: []refusal{},
	}
	var asked engine
	plain := map[string]*int64{
		keysName: &s.Keys, diskName: &s.DiskBytes, evictionsName: &s.Evictions, coldReadsName: &s.ColdReads,
		keyMemoryName: &s.Memory.Keys, keyRoomName: &s.Memory.KeysLimit, commandsName: &asked.Commands,
	}
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			// A sample is one or the other. Its labels are sorted by name.
			value, labels := int64(sample.GetGauge().GetValue()+sample.GetCounter().GetValue()), sample.GetLabel()
			switch name := family.GetName(); name {
			case connectionsName:
				s.Connections[labels[0].GetValue()] = value
			case batchesName:
				s.Batches[labels[0].GetValue()] = value
			case refusalsName:
				s.Refusals = append(s.Refusals, refusal{labels[0].GetValue(), labels[1].GetValue(), value})
			case syncsName:
				s.Sync = latencyOf(sample.GetHistogram())
			case roundTripsName:
				s.Engine, asked.RoundTrips = &asked, value
			case residentName:
				s.Memory.Resident = &value
			default:
				if field := plain[name]; field != nil {
					*field = value
				}
			}
		}
	}
	return s, err
}

func latencyOf(histogram *dto.Histogram) latency {
	l := latency{Count: histogram.GetSampleCount()}
	if l.Count == 0 {
		return l
	}
	l.Mean = histogram.GetSampleSum() / float64(l.Count)
	for _, bucket := range histogram.GetBucket() {
		if bucket.GetCumulativeCount()*100 >= l.Count*99 {
			l.P99 = bucket.UpperBound
			break
		}
	}
	return l
}
