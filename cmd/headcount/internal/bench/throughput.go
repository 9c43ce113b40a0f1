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
	// requests is per round. Zero gives each side as many as it answers in about roundTime.
	requests int
}

type pace struct{ perSecond, p99Millis float64 }

// race alternates the sides, and records the median round of each.
func (t *trial) race(sides pair, what string, l load, goal *Target) error {
	drive := t.driver(sides[1])
	requests := [2]int{l.requests, l.requests}
	var paces [2][]pace
	for range rounds {
		err := sides.each(func(i int, s *side) (err error) {
			if requests[i] == 0 {
				if requests[i], err = t.calibrate(s, l); err != nil {
					return err
				}
			}
			p, err := drive(s, l, max(requests[i], l.connections*l.pipeline))
			paces[i] = append(paces[i], p)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, side := range paces {
		slices.SortFunc(side, func(a, b pace) int { return cmp.Compare(a.perSecond, b.perSecond) })
	}
	ours, theirs := paces[0][rounds/2], paces[1][rounds/2]
	t.record(Figure{What: what, Unit: perSecond, Headcount: ours.perSecond, Redis: theirs.perSecond,
		HeadcountP99: ours.p99Millis, RedisP99: theirs.p99Millis, Target: goal})
	return nil
}

func (t *trial) calibrate(s *side, l load) (int, error) {
	wanted := t.scaledTime(roundTime).Seconds()
	for requests := 2 * l.connections * l.pipeline; ; requests *= 4 {
		p, err := t.driveDirectly(s, l, requests)
		if err != nil {
			return 0, err
		}
		if float64(requests)/p.perSecond >= wanted/10 {
			return max(requests, int(p.perSecond*wanted)), nil
		}
	}
}

// driver picks one source of load for both sides.
func (t *trial) driver(peer *side) func(*side, load, int) (pace, error) {
	program, err := exec.LookPath("redis-benchmark")
	if server, missing := exec.LookPath(t.RedisProgram); missing == nil {
		beside, _ := filepath.Abs(strings.TrimSuffix(server, "server") + "benchmark")
		if _, missing := exec.LookPath(beside); missing == nil {
			program, err = beside, nil
		}
	}
	// redis-benchmark would show a password in the list of processes.
	if options := peer.client.Options(); err != nil || options.Password != "" || options.TLSConfig != nil || options.Network != "tcp" {
		t.Note("Speeds are taken with the built-in loader")
		return t.driveDirectly
	}
	t.Note("Speeds are taken with " + program)
	return func(s *side, l load, requests int) (pace, error) {
		p, err := t.driveWith(program, s, l, requests)
		// Its clock counts milliseconds, so it cannot time a very short run.
		if err == nil && !(float64(requests)/p.perSecond >= 0.02) {
			t.Note("Runs of under 20 ms are taken again with the built-in loader")
			return t.driveDirectly(s, l, requests)
		}
		return p, err
	}
}

func (t *trial) driveWith(program string, s *side, l load, requests int) (pace, error) {
	options := s.client.Options()
	host, port, err := net.SplitHostPort(options.Addr)
	if err != nil {
		return pace{}, err
	}
	flags := []string{"--csv", "-h", host, "-p", port, "--dbnum", strconv.Itoa(options.DB), "-n", strconv.Itoa(requests),
		"-c", strconv.Itoa(l.connections), "-P", strconv.Itoa(l.pipeline), "-r", strconv.Itoa(max(1, l.keyspace))}
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, append(flags, l.command...)...)
	var messages bytes.Buffer
	command.Stderr = &messages
	output, err := command.Output()
	if err != nil {
		return pace{}, fmt.Errorf("%s: %w: %s", program, err, &messages)
	}
	table, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
	if err == nil && len(table) == 2 {
		rate, p99 := slices.Index(table[0], "rps"), slices.Index(table[0], "p99_latency_ms")
		var p pace
		if rate >= 0 && p99 >= 0 {
			if _, err := fmt.Sscan(table[1][rate]+" "+table[1][p99], &p.perSecond, &p.p99Millis); err == nil {
				return p, nil
			}
		}
	}
	return pace{}, fmt.Errorf("%s printed no rps and p99, as versions since 6.2 do: %.200q", program, output)
}

// driveDirectly loads a server as redis-benchmark does: each connection waits for its whole pipeline.
func (t *trial) driveDirectly(s *side, l load, requests int) (pace, error) {
	template := bytes.Repeat(encode(l.command...), l.pipeline)
	holes := regexp.MustCompile(placeholder).FindAllIndex(template, -1)
	latencies := make([]time.Duration, (requests+l.pipeline-1)/l.pipeline)
	var taken atomic.Int64
	start := time.Now()
	err := together(t.ctx, l.connections, func(ctx context.Context, _ int) error {
		return withLink(ctx, s, func(conn link) error {
			commands := bytes.Clone(template)
			for turn := taken.Add(1); int(turn) <= len(latencies); turn = taken.Add(1) {
				for _, hole := range holes {
					putDigits(commands[hole[0]:hole[1]], rand.IntN(l.keyspace))
				}
				sent := time.Now()
				err := conn.send(commands)
				for i := 0; i < l.pipeline && err == nil; i++ {
					err = conn.receive("")
				}
				if err != nil {
					return err
				}
				latencies[turn-1] = time.Since(sent)
			}
			return nil
		})
	})
	return pace{float64(len(latencies)*l.pipeline) / time.Since(start).Seconds(), percentileMillis(latencies, 99)}, err
}

func percentileMillis(latencies []time.Duration, percent int) float64 {
	slices.Sort(latencies)
	return latencies[len(latencies)*percent/100].Seconds() * 1000
}
