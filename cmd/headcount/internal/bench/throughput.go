package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	rounds    = 3
	roundTime = 1500 * time.Millisecond
	// defaultConnections is redis-benchmark's.
	defaultConnections = 50
)

// A load is one command, repeated.
type load struct {
	command []string
	// keyspace bounds the random numbers that replace placeholders.
	keyspace              int
	connections, pipeline int
	// requests is per round. Zero gives each server as many as it answers in about roundTime.
	requests int
}

type throughput struct{ perSecond, p99Millis float64 }

// compareThroughput alternates the servers, and records the median round of each.
func (t *trial) compareThroughput(servers pair, what string, l load, goal *Target) error {
	runLoad := t.loadGenerator(servers[1])
	requests := [2]int{l.requests, l.requests}
	var results [2][]throughput
	for range rounds {
		err := servers.each(func(i int, s *server) (err error) {
			if requests[i] == 0 {
				if requests[i], err = t.calibrate(s, l); err != nil {
					return err
				}
			}
			p, err := runLoad(s, l, max(requests[i], l.connections*l.pipeline))
			results[i] = append(results[i], p)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, measured := range results {
		slices.SortFunc(measured, func(a, b throughput) int { return cmp.Compare(a.perSecond, b.perSecond) })
	}
	ours, theirs := results[0][rounds/2], results[1][rounds/2]
	t.record(Figure{What: what, Unit: perSecond, Headcount: ours.perSecond, Redis: theirs.perSecond,
		HeadcountP99: ours.p99Millis, RedisP99: theirs.p99Millis, Target: goal})
	return nil
}

func (t *trial) calibrate(s *server, l load) (int, error) {
	wanted := t.scaledTime(roundTime).Seconds()
	for requests := 2 * l.connections * l.pipeline; ; requests *= 4 {
		p, err := t.runBuiltInLoad(s, l, requests)
		if err != nil {
			return 0, err
		}
		if float64(requests)/p.perSecond >= wanted/10 {
			return max(requests, int(p.perSecond*wanted)), nil
		}
	}
}

// loadGenerator picks one source of load for both servers.
func (t *trial) loadGenerator(peer *server) func(*server, load, int) (throughput, error) {
	program, err := exec.LookPath("redis-benchmark")
	if redisPath, missing := exec.LookPath(t.RedisProgram); missing == nil {
		beside, _ := filepath.Abs(strings.TrimSuffix(redisPath, "server") + "benchmark")
		if _, missing := exec.LookPath(beside); missing == nil {
			program, err = beside, nil
		}
	}
	// redis-benchmark would show a password in the list of processes.
	if options := peer.client.Options(); err != nil || options.Password != "" || options.TLSConfig != nil || options.Network != "tcp" {
		t.Note("Speeds are taken with the built-in loader")
		return t.runBuiltInLoad
	}
	t.Note("Speeds are taken with " + program)
	return func(s *server, l load, requests int) (throughput, error) {
		p, err := t.runRedisBenchmark(program, s, l, requests)
		// Its clock counts milliseconds, so it cannot time a very short run.
		if err == nil && !(float64(requests)/p.perSecond >= 0.02) {
			t.Note("Runs of under 20 ms are taken again with the built-in loader")
			return t.runBuiltInLoad(s, l, requests)
		}
		return p, err
	}
}

func (t *trial) runRedisBenchmark(program string, s *server, l load, requests int) (throughput, error) {
	options := s.client.Options()
	host, port, err := net.SplitHostPort(options.Addr)
	if err != nil {
		return throughput{}, err
	}
	flags := []string{"--csv", "-h", host, "-p", port, "--dbnum", strconv.Itoa(options.DB), "-n", strconv.Itoa(requests),
		"-c", strconv.Itoa(l.connections), "-P", strconv.Itoa(l.pipeline), "-r", strconv.Itoa(max(1, l.keyspace))}
	ctx, cancel := context.WithTimeout(t.ctx, serverTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, append(flags, l.command...)...)
	var messages bytes.Buffer
	command.Stderr = &messages
	output, err := command.Output()
	if err != nil {
		return throughput{}, fmt.Errorf("%s: %w: %s", program, err, &messages)
	}
	table, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
	if err == nil && len(table) == 2 {
		rate, p99 := slices.Index(table[0], "rps"), slices.Index(table[0], "p99_latency_ms")
		var p throughput
		if rate >= 0 && p99 >= 0 {
			if _, err := fmt.Sscan(table[1][rate]+" "+table[1][p99], &p.perSecond, &p.p99Millis); err == nil {
				return p, nil
			}
		}
	}
	return throughput{}, fmt.Errorf("%s printed no rps and p99, as versions since 6.2 do: %.200q", program, output)
}

// runBuiltInLoad loads a server as redis-benchmark does: each connection waits for its whole pipeline.
func (t *trial) runBuiltInLoad(s *server, l load, requests int) (throughput, error) {
	template := bytes.Repeat(encode(l.command...), l.pipeline)
	slots := regexp.MustCompile(placeholder).FindAllIndex(template, -1)
	latencies := make([]time.Duration, (requests+l.pipeline-1)/l.pipeline)
	var taken atomic.Int64
	start := time.Now()
	err := inParallel(t.ctx, l.connections, func(ctx context.Context, _ int) error {
		return withRawConn(ctx, s, func(conn rawConn) error {
			commands := bytes.Clone(template)
			for nth := taken.Add(1); int(nth) <= len(latencies); nth = taken.Add(1) {
				for _, slot := range slots {
					putDigits(commands[slot[0]:slot[1]], rand.IntN(l.keyspace))
				}
				sent := time.Now()
				err := conn.send(commands)
				for i := 0; i < l.pipeline && err == nil; i++ {
					err = conn.receive("")
				}
				if err != nil {
					return err
				}
				latencies[nth-1] = time.Since(sent)
			}
			return nil
		})
	})
	return throughput{float64(len(latencies)*l.pipeline) / time.Since(start).Seconds(), percentileMillis(latencies, 99)}, err
}

func percentileMillis(latencies []time.Duration, percent int) float64 {
	slices.Sort(latencies)
	return latencies[len(latencies)*percent/100].Seconds() * 1000
}
