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

// keyValues has a number for each key, which is 0 only if the key does not exist. The start of a
// key's name says what the number is: see readValues.
type keyValues map[string]int64

// modelWrite is one atomic write, and what it leaves in the keys that it touches.
type modelWrite struct {
	leaves keyValues
	send   func(*threeDoors) error
	// exactlyOnce says that the server must recognise a repeat.
	exactlyOnce bool
}

// modelWriter is a writer with keys of its own, and the exact model of them.
type modelWriter struct {
	name string
	next func(acked keyValues) modelWrite

	acked   keyValues
	unacked *modelWrite
	// landed counts the writes that were stored though their ack never came.
	acks, landed int
}

// step sends the unacked write, or else a new one.
func (w *modelWriter) step(d *threeDoors) error {
	if w.unacked == nil {
		w.unacked = new(w.next(w.acked))
	}
	if err := w.unacked.send(d); err != nil {
		return err
	}
	w.acks++
	w.accept()
	return nil
}

func (w *modelWriter) accept() {
	maps.Copy(w.acked, w.unacked.leaves)
	w.unacked = nil
}

// audit checks that the server has every acked write, and the unacked one whole or not at all. It
// then completes that write, as a client would.
func (w *modelWriter) audit(t *testing.T, d *threeDoors) {
	t.Helper()
	whole := maps.Clone(w.acked)
	if w.unacked != nil {
		maps.Copy(whole, w.unacked.leaves)
	}
	found := mustReadValues(t, d, whole)
	landed := found.differences(whole) == ""
	if !landed && found.differences(w.acked) != "" {
		t.Fatalf("%s: against the acked writes:%s\nwith the unacked one too:%s", w.name, found.differences(w.acked), found.differences(whole))
	}
	if w.unacked == nil {
		return
	}
	leaves := w.unacked.leaves
	if landed {
		w.landed++
	}
	if landed && !w.unacked.exactlyOnce {
		w.accept()
	} else if err := w.step(d); err != nil {
		t.Fatalf("%s: %v", w.name, err)
	}
	if differences := mustReadValues(t, d, leaves).differences(leaves); differences != "" {
		t.Fatalf("%s, after sending again:%s", w.name, differences)
	}
}

func (found keyValues) differences(want keyValues) string {
	var lines []string
	for key, number := range found {
		if number != want[key] {
			lines = append(lines, fmt.Sprintf("\n\t%s is %d, want %d", key, number, want[key]))
		}
	}
	return strings.Join(lines[:min(len(lines), 10)], "")
}

func mustReadValues(t *testing.T, d *threeDoors, keys keyValues) keyValues {
	t.Helper()
	found, failures := readValues(d, keys)
	if len(failures) > 0 {
		t.Fatalf("%d keys cannot be read: %v", len(failures), failures[0])
	}
	return found
}

// readValues leaves out the keys that it has an error for.
func readValues(d *threeDoors, keys keyValues) (found keyValues, failures []error) {
	found = keyValues{}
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
			found[key] = valueOfText([]byte(text))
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

func valueOfText(text []byte) int64 { return 1 + int64(crc32.ChecksumIEEE(text)) }
