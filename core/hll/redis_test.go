package hll

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/internal/alloctest"
)

func TestRedisBytesOfOneElement(t *testing.T) {
	t.Parallel()
	var s Sketch
	s.AddString("a")
	if got := hex.EncodeToString(s.AppendRedis(nil)); got != "48594c4c01000000000000000000008071a6844e57" {
		t.Errorf("got %s", got)
	}
}

func TestRedisRoundTrips(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		m := anyModel(seeded(seed))
		out := m.sketch().AppendRedis([]byte("kept"))
		data, kept := bytes.CutPrefix(out, []byte("kept"))
		if !kept || len(data) > 3000 && len(data) != 12304 {
			t.Fatalf("seed %d: %d bytes", seed, len(data))
		}
		copy(data[8:], "\x01\x02\x03\x04\x05\x06\x07\x08") // a forged cached count
		s, err := ParseRedis(data)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		checkSketch(t, "ParseRedis", s, m)
	}
}

func TestRedisSparseLimits(t *testing.T) {
	t.Parallel()
	alternating := func(n int) (m model) { // a byte a register, then two for the zeros
		for i := range n {
			m[i] = uint8(1 + i%2)
		}
		return m
	}
	for name, c := range map[string]struct {
		m    model
		size int
	}{
		"empty":      {model{}, 18},
		"rank 32":    {model{32}, 19},
		"rank 33":    {model{33}, 12304},
		"run of 4":   {model{7, 7, 7, 7}, 19},
		"run of 5":   {model{7, 7, 7, 7, 7}, 20},
		"3000 bytes": {alternating(2982), 3000},
		"3001 bytes": {alternating(2983), 12304},
	} {
		if got := len(c.m.sketch().AppendRedis(nil)); got != c.size {
			t.Errorf("%s: %d bytes, want %d", name, got, c.size)
		}
	}
}

func TestParseRedisRefuses(t *testing.T) {
	t.Parallel()
	sparse, dense := string(appendRedisHeader(nil, redisSparse)), string(appendRedisHeader(nil, redisDense))
	zeros := strings.Repeat("\x00", sixBitSize)
	for name, c := range map[string]struct {
		data string
		want error
	}{
		"nothing":            {"", ErrNotRedis},
		"short header":       {sparse[:15], ErrNotRedis},
		"bad magic":          {"h" + sparse[1:] + "\x7f\xff", ErrNotRedis},
		"bad encoding":       {"HYLL\x02" + sparse[5:] + "\x7f\xff", ErrNotRedis},
		"short dense":        {dense + zeros[1:], ErrNotRedis},
		"long dense":         {dense + zeros + "\x00", ErrNotRedis},
		"rank 52":            {dense + zeros[1:] + "\xd0", ErrCorrupt},
		"no runs":            {sparse, ErrCorrupt},
		"too few registers":  {sparse + "\x7f\xfe", ErrCorrupt},
		"zeros past the end": {sparse + "\x7f\xff\x00", ErrCorrupt},
		"ranks past the end": {sparse + "\x7f\xfe\x81", ErrCorrupt},
		"half a run":         {sparse + "\x7f\xfe\x40", ErrCorrupt},
	} {
		if _, err := ParseRedis([]byte(c.data)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func FuzzParseRedis(f *testing.F) {
	for _, n := range []float64{0, 1, 100, 1e6} {
		f.Add(sampled(seeded(1), n).sketch().AppendRedis(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		alloctest.Check(t, data, func() { _, _ = ParseRedis(data) })
		s, err := ParseRedis(data)
		if err != nil {
			if !errors.Is(err, ErrNotRedis) && !errors.Is(err, ErrCorrupt) {
				t.Fatal(err)
			}
			return
		}
		var m model
		for r := range s.All() {
			m.raise(r)
		}
		again, err := ParseRedis(s.AppendRedis(nil))
		if err != nil {
			t.Fatal(err)
		}
		checkSketch(t, "parsed again", again, &m)
	})
}
