package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headcount/headcount/server/internal/store/local"
)

const (
	readyName = "headcount_ready"
	readyHelp = "1 while the store takes writes, else 0."

	roundTripsName = "headcount_engine_round_trips_total"
	commandsName   = "headcount_engine_commands_total"
)

var (
	readyDesc     = prometheus.NewDesc(readyName, readyHelp, nil, nil)
	keysDesc      = prometheus.NewDesc(keysName, "Keys stored.", nil, nil)
	residentDesc  = prometheus.NewDesc(keyMemoryName, "Memory that keys take.", nil, nil)
	roomDesc      = prometheus.NewDesc(keyRoomName, "Memory that keys may take before some are evicted.", nil, nil)
	dirtyDesc     = prometheus.NewDesc("headcount_dirty_keys", "Keys whose latest changes are on disk only in the journal.", nil, nil)
	diskDesc      = prometheus.NewDesc(diskName, "Size of the database, without the journal.", nil, nil)
	evictionsDesc = prometheus.NewDesc(evictionsName, "Keys dropped from memory to make room.", nil, nil)
	coldReadsDesc = prometheus.NewDesc(coldReadsName, "Keys that had to be read from disk.", nil, nil)
)

// storeCollector asks the store once a scrape.
type storeCollector struct{ store *local.Store }

func (c storeCollector) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, descriptions)
}

func (c storeCollector) Collect(samples chan<- prometheus.Metric) {
	figures, ready := c.store.Figures(), int64(0)
	if c.store.Ready(context.Background()) == nil {
		ready = 1
	}
	for desc, value := range map[*prometheus.Desc]int64{
		readyDesc: ready, keysDesc: figures.Keys, residentDesc: figures.Resident, roomDesc: figures.Room,
		dirtyDesc: figures.DirtyKeys, diskDesc: figures.DiskBytes,
	} {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value))
	}
	samples <- prometheus.MustNewConstMetric(evictionsDesc, prometheus.CounterValue, float64(figures.Evictions))
	samples <- prometheus.MustNewConstMetric(coldReadsDesc, prometheus.CounterValue, float64(figures.ColdReads))
}
