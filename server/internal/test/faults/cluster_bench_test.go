package faults

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

const visitingTime = 8 * time.Second

// BenchmarkClusterVisits has 10,000 websockets, or HEADCOUNT_BENCH_CLIENTS, each report a visit a
// second. One whose ack is late skips its turn. docs/internals/redis-store.md explains the figures.
func BenchmarkClusterVisits(b *testing.B) {
	clients, err := strconv.Atoi(cmp.Or(os.Getenv("HEADCOUNT_BENCH_CLIENTS"), "10000"))
	if err != nil || clients < 1 {
		b.Fatal("HEADCOUNT_BENCH_CLIENTS must be a positive number")
	}
	for _, servers := range []int{1, 2} {
		b.Run(fmt.Sprint("servers=", servers), func(b *testing.B) { benchmarkVisits(b, servers, clients) })
	}
}

func benchmarkVisits(b *testing.B, serverCount, clients int) {
	engine := testbed.StartCluster(b, false)
	var servers []doors
	for range serverCount {
		server := testbed.StartServerOn(b, engine.URL(), "--trusted-proxy", "127.0.0.0/8")
		servers = append(servers, doorsOf(b, server))
	}
	servers[0].ask("PUT /v1/sites/blog", `{"origins":["*"]}`)
	idle, visitors := readCosts(engine, servers), make([]*visitor, clients)
	for i := range visitors {
		visitors[i] = connectVisitor(b, servers[i%serverCount], i)
	}
	warmUp, _ := visitFor(b, visitors, time.Second)
	before := readCosts(engine, servers)
	visits, took := visitFor(b, visitors, visitingTime)
	after := readCosts(engine, servers)
	if views := servers[0].ask("GET /v1/sites/blog/stats", "").Views; float64(views) != warmUp+visits {
		b.Fatalf("%d views for %.0f acked visits", views, warmUp+visits)
	}

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(visits/took.Seconds(), "visits/s")
	perVisit := func(unit string, scale float64, names ...string) {
		var sum float64
		for _, name := range names {
			sum += after[name] - before[name]
		}
		b.ReportMetric(scale*sum/visits, unit)
	}
	perVisit("trips/visit", 1, "headcount_engine_round_trips_total")
	perVisit("commands/visit", 1, "headcount_engine_commands_total")
	perVisit("engine-calls/visit", 1, "total_commands_processed")
	perVisit("server-µs/visit", 1e6, "process_cpu_seconds_total")
	perVisit("engine-µs/visit", 1e6, "used_cpu_sys", "used_cpu_user")
	b.ReportMetric((after["process_resident_memory_bytes"]-idle["process_resident_memory_bytes"])/float64(clients), "server-B/conn")
	for _, server := range servers {
		server.Kill()
	}
	b.ReportMetric(bytesFreed(b, engine, "*}hc:note:*")/(warmUp+visits), "note-B/visit")
	b.ReportMetric(bytesFreed(b, engine, "*}hc:mark")/float64(clients), "mark-B/writer")
}

// readCosts sums the servers' metrics and the primaries' INFO fields, by name.
func readCosts(engine *testbed.Cluster, servers []doors) map[string]float64 {
	costs := map[string]float64{}
	for _, server := range servers {
		for name, value := range server.metrics() {
			costs[name] += value
		}
	}
	for _, node := range engine.Primaries {
		addFigures(costs, node.Client.Info(context.Background()).Val(), ":")
	}
	return costs
}

// bytesFreed deletes keys to learn their size, since MEMORY USAGE leaves out their deadlines.
func bytesFreed(b *testing.B, engine *testbed.Cluster, pattern string) (freed float64) {
	const script = `#!lua flags=allow-cross-slot-keys
local function used() return tonumber(string.match(redis.call('INFO', 'memory'), 'used_memory:(%d+)')) end
local keys, before = redis.call('KEYS', ARGV[1]), used()
for _, key in ipairs(keys) do redis.call('DEL', key) end
return before - used()`
	for _, node := range engine.Primaries {
		bytes, err := node.Client.WithTimeout(doorPatience).Eval(context.Background(), script, nil, pattern).Int64()
		if err != nil {
			b.Fatal(err)
		}
		freed += float64(bytes)
	}
	return freed
}

// visitFor spreads the visitors evenly over each second.
func visitFor(b *testing.B, visitors []*visitor, span time.Duration) (visits float64, took time.Duration) {
	var (
		visiting sync.WaitGroup
		acked    atomic.Int64
	)
	began := time.Now()
	for i, v := range visitors {
		visiting.Go(func() {
			for turn := time.Second * time.Duration(i) / time.Duration(len(visitors)); turn < span; turn += (time.Since(began) - turn).Truncate(time.Second) + time.Second {
				time.Sleep(turn - time.Since(began))
				if err := v.visit(); err != nil {
					b.Error(err)
					return
				}
				acked.Add(1)
			}
		})
	}
	visiting.Wait()
	return float64(acked.Load()), time.Since(began)
}
