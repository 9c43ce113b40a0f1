package hll

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/internal/alloctest"
)

// decodeBySpec is docs/reference/delta-codec.md, one bit at a time. It returns nil for a corrupt delta.
func decodeBySpec(data []byte) *model {
	m, pos, ok := new(model), 0, true
	if len(data) == 0 {
		return m
	}
	field := func(width int) (value int) {
		for i := 0; i < width; i, pos = i+1, pos+1 {
			if ok = ok && pos/8 < len(data); ok {
				value |= int(data[pos/8]>>(pos%8)&1) << i
			}
		}
		return value
	}
	unary := func() (zeros int) {
		for field(1) == 0 && ok {
			zeros++
		}
		return zeros
	}
	last := -1
	set := func(index, rank, lowest int) {
		if ok = ok && index > last && index < Registers && rank >= lowest && rank <= MaxRank; ok {
			m[index], last = uint8(rank), index
		}
	}
	switch field(2) {
	case 0:
		for more := true; more && ok; {
			rank := field(6)
			set(field(15), rank, 1)
			if more = field(1) == 1; more && field(2) != 0 {
				return nil
			}
		}
	case 1:
		n, k := field(14)+1, field(4)
		for ok = ok && k <= 13; n > 0 && ok; n-- {
			high, rank := unary(), unary()+1
			set(last+1+high<<k+field(k), rank, 1)
		}
	case 2:
		var order []byte
		for range field(6) {
			rank := byte(field(8))
			if rank > MaxRank || bytes.IndexByte(order, rank) >= 0 {
				return nil
			}
			order = append(order, rank)
		}
		for i := range Registers {
			place := unary() + 2
			if place < 4 {
				place = 2*(place-2) + field(1)
			}
			if place >= len(order) {
				return nil
			}
			set(i, int(order[place]), 0)
		}
	case 3:
		if field(6) != 0 {
			return nil
		}
		for i := range Registers {
			set(i, field(6), 0)
		}
	}
	if field(-pos&7) != 0 || !ok || pos != 8*len(data) {
		return nil
	}
	return m
}

// checkParse holds both decoders to the specification, for any bytes.
func checkParse(t *testing.T, data []byte) {
	t.Helper()
	var u Union
	want := decodeBySpec(data)
	s, err := ParseDelta(data)
	unionErr := u.AddDelta(data)
	if want == nil {
		if !errors.Is(err, ErrCorrupt) || !errors.Is(unionErr, ErrCorrupt) {
			t.Fatalf("corrupt delta %.40x gives %v and %v", data, err, unionErr)
		}
		return
	}
	if err != nil || unionErr != nil {
		t.Fatalf("valid delta %.40x gives %v and %v", data, err, unionErr)
	}
	checkSketch(t, "ParseDelta", s, want)
	if model(u.all) != *want || u.Count() != s.Count() {
		t.Fatalf("AddDelta of %.40x differs from ParseDelta", data)
	}
}

func TestDeltaRoundTripsAndRefusesDamage(t *testing.T) {
	t.Parallel()
	var layouts [4]int
	for seed := range uint64(150) {
		rng := seeded(seed)
		m := anyModel(rng)
		dirty := bytes.Repeat([]byte{0xff}, rng.IntN(2)*plainSize+2)
		out := m.sketch().AppendDelta(dirty[:2])
		data := out[2:]
		if got := decodeBySpec(data); got == nil || *got != *m || len(data) > 12289 || out[0]&out[1] != 0xff {
			t.Fatalf("seed %d: %d bytes do not hold the registers", seed, len(data))
		}
		checkParse(t, data)
		if len(data) == 0 {
			continue
		}
		layouts[layoutOf(data)]++
		for _, damaged := range [][]byte{data[:len(data)-1], data[:1+rng.IntN(len(data)-1)], append(bytes.Clone(data), 0)} {
			if _, err := ParseDelta(damaged); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("seed %d: %d of %d bytes give %v", seed, len(damaged), len(data), err)
			}
		}
		for _, at := range []int{rng.IntN(3), rng.IntN(len(data)), len(data) - 1} {
			flipped := bytes.Clone(data)
			flipped[at] ^= 1 << rng.IntN(8)
			checkParse(t, flipped)
		}
	}
	for layout, n := range layouts {
		if n == 0 {
			t.Errorf("layout %d never came up", layout)
		}
	}
}

func TestSimplestEncoderIsValidAtAnySize(t *testing.T) {
	t.Parallel()
	m := sampled(seeded(1), 1e7)
	var data []byte
	for _, r := range m.registers() {
		data = append(data, r.Rank*4, byte(r.Index), byte(r.Index>>8)+128)
	}
	data[len(data)-1] -= 128
	s, err := ParseDelta(data)
	if err != nil {
		t.Fatal(err)
	}
	checkSketch(t, "list layout", s, m)
}

func TestOneRegisterTakesThreeBytes(t *testing.T) {
	t.Parallel()
	for rank := uint8(1); rank <= MaxRank; rank++ {
		var s Sketch
		s.Raise(Register{Registers - 1, rank})
		if data := s.AppendDelta(nil); len(data) != 3 {
			t.Errorf("rank %d takes %d bytes", rank, len(data))
		}
	}
}

// entropy is the information in the registers of n elements, in bytes.
func entropy(n float64) float64 {
	var bits, below float64
	for rank := range MaxRank {
		upTo := math.Exp(-math.Ldexp(n/Registers, -rank))
		if p := upTo - below; p > 0 {
			bits -= p * math.Log2(p)
		}
		below = upTo
	}
	return bits * Registers / 8
}

// meanDeltaSize averages enough sketches that chance moves it by well under 1%.
func meanDeltaSize(n float64) float64 {
	rng, samples, total := seeded(uint64(n)), 1+int(2e4/n), 0
	for range samples {
		total += len(sampled(rng, n).sketch().AppendDelta(nil))
	}
	return float64(total) / float64(samples)
}

func TestDeltaIsNearTheEntropy(t *testing.T) {
	t.Parallel()
	for n, want := range map[float64]float64{100: 135, 1e3: 909, 3e3: 2040, 1e4: 4088, 1e6: 5800} {
		if math.Abs(entropy(n)/want-1) > 0.005 {
			t.Errorf("entropy(%v) = %.0f, want %v", n, entropy(n), want)
		}
	}
	worst, worstAt := 0.0, 0.0
	for step := range 301 {
		n := math.Round(100 * math.Pow(10, float64(step)/50))
		if over := meanDeltaSize(n)/entropy(n) - 1; over > worst {
			worst, worstAt = over, n
		}
	}
	t.Logf("at worst %.1f%% over the entropy, at %.0f elements", 100*worst, worstAt)
	if worst > 0.06 {
		t.Fail()
	}
}

// documentedBytes reads hex bytes, where "ff×3" stands for "ff ff ff".
func documentedBytes(t *testing.T, text string) (data []byte) {
	t.Helper()
	for _, word := range strings.Fields(text) {
		digits, times, repeated := strings.Cut(word, "×")
		if !repeated {
			times = "1"
		}
		b, err := hex.DecodeString(digits)
		if err != nil {
			t.Fatal(err)
		}
		data = append(data, bytes.Repeat(b, number(t, times))...)
	}
	return data
}

func number(t *testing.T, digits string) int {
	t.Helper()
	n, err := strconv.Atoi(digits)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestDocumentedExamples(t *testing.T) {
	t.Parallel()
	doc, err := os.ReadFile("../../docs/reference/delta-codec.md")
	if err != nil {
		t.Fatal(err)
	}
	var layouts [4]int
	for _, row := range regexp.MustCompile("(?m)^\\| `([0-9a-f× ]+)` \\| (.*) \\|\r?$").FindAllStringSubmatch(string(doc), -1) {
		data, meaning := documentedBytes(t, row[1]), row[2]
		checkParse(t, data)
		s, err := ParseDelta(data)
		if corrupt := strings.HasPrefix(meaning, "Corrupt"); corrupt != (err != nil) {
			t.Fatalf("%s: %v", row[0], err)
		} else if corrupt {
			continue
		}
		var m model
		for _, r := range regexp.MustCompile(`(?:(\d+)–)?(\d+):(\d+)`).FindAllStringSubmatch(meaning, -1) {
			if r[1] == "" {
				r[1] = r[2]
			}
			for i := number(t, r[1]); i <= number(t, r[2]); i++ {
				m[i] = uint8(number(t, r[3]))
			}
		}
		checkSketch(t, row[0], s, &m)
		if got := s.AppendDelta(nil); strings.Contains(meaning, "as Headcount writes it") && !bytes.Equal(got, data) {
			t.Errorf("%s: Headcount writes %.40x", row[0], got)
		}
		layouts[layoutOf(data)]++
	}
	for layout, n := range layouts {
		if n == 0 {
			t.Errorf("layout %d has no example", layout)
		}
	}
}

func FuzzParseDelta(f *testing.F) {
	for _, n := range []float64{0, 1, 2, 10, 200, 4000, 1e6} {
		f.Add(sampled(seeded(1), n).sketch().AppendDelta(nil))
	}
	f.Add(new(ranks).appendSixBit([]byte{layoutPlain}))
	f.Fuzz(func(t *testing.T, data []byte) {
		alloctest.Check(t, data, func() { _, _ = ParseDelta(data) })
		checkParse(t, data)
	})
}
