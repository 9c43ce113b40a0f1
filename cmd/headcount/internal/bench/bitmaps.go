package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/dustin/go-humanize/english"

	"github.com/headcount/headcount/core/bitmap"
)

const (
	bitmapPrefix = "active:2026-12-25:"
	bitmapBytes  = 100_000_000 / 8
)

// A density is a way to generate bits.
type density struct {
	name string
	fill func(value []byte, random *rand.ChaCha8)
}

var (
	randomBits = density{"random", func(value []byte, random *rand.ChaCha8) {
		_, _ = random.Read(value) // it never fails
	}}
	sparseBits = density{"0.1% set", func(value []byte, random *rand.ChaCha8) {
		for range len(value) * 8 / 1000 {
			id := random.Uint64() % uint64(len(value)*8)
			value[id/8] |= 0x80 >> (id % 8)
		}
	}}
)

// storeBits gives both servers one generated value under key, and returns its model.
func (t *trial) storeBits(servers pair, key string, bits density, seed byte) (*bitmap.Bitmap, error) {
	value, model := make([]byte, t.scaled(bitmapBytes)), new(bitmap.Bitmap)
	bits.fill(value, rand.NewChaCha8([32]byte{seed}))
	model.WriteBytes(value, 0)
	return model, servers.each(func(_ int, s *server) error {
		if err := s.client.Set(t.ctx, key, value, 0).Err(); err != nil {
			return err
		}
		return t.expect(s, model.Count(), "BITCOUNT", key)
	})
}

func bitcount(t *trial) error {
	servers, err := t.startPair(syncAlways)
	if err != nil {
		return err
	}
	key := t.trackKeys(bitmapPrefix, 1, 1).name(0)
	if _, err := t.storeBits(servers, key, randomBits, 0); err != nil {
		return err
	}
	l := load{command: []string{"BITCOUNT", key}, connections: defaultConnections, pipeline: 1}
	return t.compareThroughput(servers, fmt.Sprintf("BITCOUNT of %s bits", formatCount(8*t.scaled(bitmapBytes))), l, atLeast(10))
}

func bitopAnd(bits density, goal *Target) func(*trial) error {
	return func(t *trial) error {
		servers, err := t.startPair(syncAlways)
		if err != nil {
			return err
		}
		keys := t.trackKeys(bitmapPrefix, 1, 3)
		left, leftErr := t.storeBits(servers, keys.name(1), bits, 1)
		right, rightErr := t.storeBits(servers, keys.name(2), bits, 2)
		if err := errors.Join(leftErr, rightErr); err != nil {
			return err
		}
		want := make([]byte, t.scaled(bitmapBytes))
		bitmap.And(left, right).ReadBytes(want, 0)
		for _, connections := range []int{defaultConnections, 1} {
			what := fmt.Sprintf("BITOP AND of %s bits, %s, %s", formatCount(8*len(want)), bits.name, english.Plural(connections, "connection", ""))
			l := load{command: []string{"BITOP", "AND", keys.name(0), keys.name(1), keys.name(2)}, connections: connections, pipeline: 1}
			if err := t.compareThroughput(servers, what, l, goal); err != nil {
				return err
			}
		}
		return servers.each(func(_ int, s *server) error { return t.expectBytes(s, keys.name(0), want) })
	}
}
