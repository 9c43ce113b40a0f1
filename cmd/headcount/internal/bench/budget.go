package bench

import (
	"errors"
	"fmt"
	"runtime"
	"time"
)

const (
	budgetMemory = "256MiB"
	coldReads    = 10_000
)

// budgetRun is one store, through the processes that serve it in turn.
type budgetRun struct {
	*trial
	dir    string
	server *server
	days   []keySet
	// lastPeak waits for the current process to end.
	lastPeak func() float64
	peak     float64
}

// fixedBudget has no peer: Redis cannot hold more than its memory.
func fixedBudget(t *trial) error {
	dir, err := t.folder()
	if err != nil {
		return err
	}
	b := &budgetRun{trial: t, dir: dir}
	for _, days := range []int{1, 5} {
		if err := b.stage(days); err != nil {
			return err
		}
	}
	return nil
}

func (b *budgetRun) start() (err error) {
	if b.server, err = b.startHeadcount(b.dir, budgetMemory, syncAlways); err == nil {
		b.lastPeak = b.server.process.followPeak()
	}
	return err
}

func (b *budgetRun) end(cleanly bool) error {
	_, peak, err := b.server.process.memory()
	if cleanly {
		err = errors.Join(err, b.server.process.stop())
	}
	b.server.process.kill()
	b.peak = max(b.peak, peak, b.lastPeak())
	return err
}

// restart times a new process from its launch to its first right answer.
func (b *budgetRun) restart(what string, cleanly bool) error {
	if err := b.end(cleanly); err != nil {
		return err
	}
	launched := time.Now()
	if err := b.start(); err != nil {
		return err
	}
	err := b.expect(b.server, 1, "PFCOUNT", b.days[0].name(0))
	b.record(Figure{What: what, Unit: inMillis, Headcount: time.Since(launched).Seconds() * 1000, Target: within(3000)})
	return err
}

// stage grows the store to a number of days, of 10M keys each.
func (b *budgetRun) stage(days int) error {
	if err := b.start(); err != nil {
		return err
	}
	perDay := b.scaled(10_000_000)
	label := fmt.Sprintf("%s keys in %s: ", formatCount(days*perDay), budgetMemory)
	began, added := time.Now(), (days-len(b.days))*perDay
	for len(b.days) < days {
		keys := keySet{fmt.Sprintf("uv:2026-12-%d:/p/", 25+len(b.days)), pageDigits, perDay}
		b.days = append(b.days, keys)
		b.Note("Writing " + keys.prefix + "*")
		if err := b.addOneEach(b.server, keys); err != nil {
			return err
		}
	}
	b.record(Figure{What: label + "new keys written", Unit: perSecond, Headcount: float64(added) / time.Since(began).Seconds()})
	// The kill comes straight after the load, when write-back is furthest behind.
	if err := b.restart(label+"ready after kill -9", false); err != nil {
		return err
	}
	// Windows has no signal that asks one child to stop.
	if runtime.GOOS != "windows" {
		if err := b.restart(label+"ready after a clean stop", true); err != nil {
			return err
		}
	}
	if err := b.readCold(label); err != nil {
		return err
	}
	began = time.Now()
	for _, keys := range b.days {
		if err := b.expectOneEach(b.server, keys); err != nil {
			return err
		}
	}
	b.record(Figure{What: label + "every key read back, in order", Unit: perSecond, Headcount: float64(days*perDay) / time.Since(began).Seconds()})
	err := b.end(false)
	b.record(Figure{What: label + "peak RSS", Unit: inBytes, Headcount: b.peak, Target: within(320 << 20)})
	return err
}

// readCold reads scattered keys once each, one at a time, from a process that has just started.
func (b *budgetRun) readCold(label string) error {
	latencies := make([]time.Duration, b.scaled(coldReads))
	err := withRawConn(b.ctx, b.server, func(l rawConn) error {
		for i := range latencies {
			keys := b.days[i%len(b.days)]
			command := keys.appendCommand(nil, "PFCOUNT", keys.scatter(i+1))
			sent := time.Now()
			if err := l.call(command, ":1"); err != nil {
				return fmt.Errorf("%q: %w", command, err)
			}
			latencies[i] = time.Since(sent)
		}
		return nil
	})
	b.record(Figure{What: label + "median read of a cold key", Unit: inMillis,
		Headcount: percentileMillis(latencies, 50), HeadcountP99: percentileMillis(latencies, 99)})
	return err
}
