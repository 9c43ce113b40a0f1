package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	redisstore "github.com/headcount/headcount/server/internal/store/redis"
)

// WatchEngine is WatchStore for a store over Redis or Valkey, whose keys and disks are the engine's to report.
func (m *Recorder) WatchEngine(keys *redisstore.Store) {
	add := promauto.With(m.registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: readyName, Help: readyHelp}, func() float64 {
		if keys.Ready(context.Background()) != nil {
			return 0
		}
		return 1
	})
	add.NewCounterFunc(prometheus.CounterOpts{Name: roundTripsName, Help: "Pipelines sent to the engine."},
		func() float64 { return float64(keys.Figures().RoundTrips) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: commandsName, Help: "Commands sent to the engine."},
		func() float64 { return float64(keys.Figures().Commands) })
}
