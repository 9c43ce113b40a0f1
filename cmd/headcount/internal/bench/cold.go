package bench

import (
	"errors"
	"fmt"
	"time"
)

const (
	coldMiB     = 128
	coldMemory  = "128MiB"
	coldBitmaps = 24
	// loadTime is how long a timed load goes on.
	loadTime = 5 * time.Second
)

// coldBits gives every key the same bits, because Kvrocks copies a bitmap far faster than it can be sent one.
func coldBits(t *trial) error {
	d := generate(numberedKeys(bitmapPrefix, coldBitmaps), t.scaled(bitmapBytes), 0, randomBits)
	if t.KvrocksProgram == "" {
		t.Note("Kvrocks is not installed, so " + t.name + " has no peer; see --kvrocks")
		return t.compareBits(d, bitsCost{}, nil)
	}
	peer, err := t.coldKvrocks(coldMiB, d)
	var theirs bitsCost
	if err == nil {
		theirs, err = t.randomPairs(peer, d)
	}
	if err != nil {
		return fmt.Errorf("in Kvrocks: %w", err)
	}
	return t.compareBits(d, theirs, atMost(4))
}

// coldHugeBitmap has no peer: Kvrocks would need 67M BITFIELD operations to load it.
func coldHugeBitmap(t *trial) error {
	return t.compareBits(generate(numberedKeys(bitmapPrefix, 1), t.scaled(1<<32/8), 0, randomBits), bitsCost{}, nil)
}

// bitsCost is the cost of one SETBIT and one GETBIT, and the peak RSS over all of them.
type bitsCost struct{ millis, processorMillis, peak float64 }

func (t *trial) compareBits(d dataset, theirs bitsCost, goal *Target) error {
	s, err := t.coldDataset(coldMemory, d)
	if err != nil {
		return err
	}
	ours, err := t.randomPairs(s, d)
	const what = "A random SETBIT and GETBIT"
	t.record(Figure{What: fmt.Sprintf("%s, %s in %s", what, d, coldMemory), Unit: inMillis, Headcount: ours.millis, Kvrocks: theirs.millis})
	if ours.processorMillis > 0 {
		t.record(Figure{What: what + ": processor time", Unit: inMillis, Headcount: ours.processorMillis, Kvrocks: theirs.processorMillis, Target: goal})
	}
	t.record(Figure{What: what + ": peak RSS", Unit: inBytes, Headcount: ours.peak, Kvrocks: theirs.peak})
	return err
}

// randomPairs sends one command at a time, so that each SETBIT has a sync of its own.
func (t *trial) randomPairs(s *server, d dataset) (bitsCost, error) {
	model, pairs := newBitModel(d), 0.0
	used, err := t.measure(s, func() error {
		return withRawConn(t.ctx, s, func(conn rawConn) (err error) {
			for end := time.Now().Add(t.scaledTime(loadTime)); err == nil && (pairs == 0 || time.Now().Before(end)); pairs++ {
				err = errors.Join(conn.call(model.flip()), conn.call(model.read()))
			}
			return err
		})
	})
	if err != nil {
		return bitsCost{}, err
	}
	// A tenth, so that a slow server does not take as long again.
	return bitsCost{millis(used.elapsed) / pairs, millis(used.processor) / pairs, used.peak}, t.expectFlips(s, model, 1+int(pairs)/10)
}

// coldHeaders gives each command keys of its own, and touches each key once.
func coldHeaders(t *trial) error {
	d := t.denseBitmaps(coldBitmaps)
	s, err := t.coldDataset(coldMemory, d)
	if err != nil {
		return err
	}
	commands := []string{"BITCOUNT", "STRLEN", "EXPIRE"}
	latencies := map[string][]time.Duration{}
	used, err := t.measure(s, func() error {
		for i, key := range d.keys {
			name := commands[i%len(commands)]
			command, want := []any{name, key}, uint64(len(d.values[i]))
			switch name {
			case "BITCOUNT":
				want = countBits(d.values[i])
			case "EXPIRE":
				command, want = append(command, 3600), 1
			}
			sent := time.Now()
			if err := t.expect(s, want, command...); err != nil {
				return err
			}
			latencies[name] = append(latencies[name], time.Since(sent))
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, name := range commands {
		t.record(Figure{What: fmt.Sprintf("Median %s of a cold bitmap of %s bits", name, formatCount(d.bits())), Unit: inMillis,
			Headcount: percentileMillis(latencies[name], 50)})
	}
	t.recordUsage(fmt.Sprintf("%d such commands in %s", len(d.keys), coldMemory), used, nil)
	return nil
}
