package faults

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// tallies has a number for each key, which is 0 only if the key does not exist. The start of a
// key's name says what the number is: see readTallies.
type tallies map[string]int64

// modelWrite is one atomic write, and what it leaves in the keys that it touches.
type modelWrite struct {
	leaves tallies
	send   func(*threeDoors) error
	// exactlyOnce says that the server must recognise a repeat.
	exactlyOnce bool
}

// ledger is a writer with keys of its own, and the exact model of them.
type ledger struct {
	name string
	next func(acked tallies) modelWrite

	acked   tallies
	unacked *modelWrite
	// landed counts the writes that were stored though their ack never came.
	acks, landed int
}

// step sends the unacked write, or else a new one.
func (l *ledger) step(d *threeDoors) error {
	if l.unacked == nil {
		l.unacked = new(l.next(l.acked))
	}
	if err := l.unacked.send(d); err != nil {
		return err
	}
	l.acks++
	l.accept()
	return nil
}

func (l *ledger) accept() {
	maps.Copy(l.acked, l.unacked.leaves)
	l.unacked = nil
}

// audit checks that the server has every acked write, and the unacked one whole or not at all. It
// then completes that write, as a client would.
func (l *ledger) audit(t *testing.T, d *threeDoors) {
	t.Helper()
	whole := maps.Clone(l.acked)
	if l.unacked != nil {
		maps.Copy(whole, l.unacked.leaves)
	}
	found := mustReadTallies(t, d, whole)
	landed := found.differences(whole) == ""
	if !landed && found.differences(l.acked) != "" {
		t.Fatalf("%s: against the acked writes:%s\nwith the unacked one too:%s", l.name, found.differences(l.acked), found.differences(whole))
	}
	if l.unacked == nil {
		return
	}
	leaves := l.unacked.leaves
	if landed {
		l.landed++
	}
	if landed && !l.unacked.exactlyOnce {
		l.accept()
	} else if err := l.step(d); err != nil {
		t.Fatalf("%s: %v", l.name, err)
	}
	if differences := mustReadTallies(t, d, leaves).differences(leaves); differences != "" {
		t.Fatalf("%s, after sending again:%s", l.name, differences)
	}
}

func (found tallies) differences(want tallies) string {
	var lines []string
	for key, number := range found {
		if number != want[key] {
			lines = append(lines, fmt.Sprintf("\n\t%s is %d, want %d", key, number, want[key]))
		}
	}
	return strings.Join(lines[:min(len(lines), 10)], "")
}

func mustReadTallies(t *testing.T, d *threeDoors, keys tallies) tallies {
	t.Helper()
	found, failures := readTallies(d, keys)
	if len(failures) > 0 {
		t.Fatalf("%d keys cannot be read: %v", len(failures), failures[0])
	}
	return found
}

// readTallies leaves out the keys that it has an error for.
func readTallies(d *threeDoors, keys tallies) (found tallies, failures []error) {
	found = tallies{}
	commands := map[string]string{"hll": "PFCOUNT", "bits": "BITCOUNT", "counter": "GET", "text": "GET"}
	for key := range keys {
		kind, _, _ := strings.Cut(key, ":")
		reply, err := d.redis.Do(context.Background(), commands[kind], key).Result()
		switch text, isText := reply.(string); {
		case errors.Is(err, redis.Nil):
			found[key] = 0
		case err != nil:
			failures = append(failures, err)
		case kind == "text":
			found[key] = tallyOfText([]byte(text))
		case isText:
			if found[key], err = strconv.ParseInt(text, 10, 64); err != nil {
				found[key] = -1
			}
		default:
			found[key] = reply.(int64)
		}
	}
	return found, failures
}

func tallyOfText(text []byte) int64 { return 1 + int64(crc32.ChecksumIEEE(text)) }
