package hll

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// A model is a sketch without any cleverness.
type model [Registers]uint8

func (m *model) raise(r Register) bool {
	if r.Rank <= m[r.Index] {
		return false
	}
	m[r.Index] = r.Rank
	return true
}

func (m *model) merge(other *model) (changed bool) {
	for i, rank := range other {
		changed = m.raise(Register{uint16(i), rank}) || changed
	}
	return changed
}

func (m *model) registers() (all []Register) {
	for i, rank := range m {
		if rank != 0 {
			all = append(all, Register{uint16(i), rank})
		}
	}
	return all
}

// count follows the estimator's paper step by step, as Redis does.
func (m *model) count() uint64 {
	var c [MaxRank + 1]float64
	for _, rank := range m {
		c[rank]++
	}
	if c[0] == Registers {
		return 0
	}
	z := float64(Registers * tau(1-c[MaxRank]/Registers))
	for j := MaxRank - 1; j >= 1; j-- {
		z = (z + c[j]) / 2
	}
	z += float64(Registers * sigma(c[0]/Registers))
	if estimate := math.Round(Registers * Registers / (2 * math.Ln2) / z); estimate < 1<<63 {
		return uint64(estimate)
	}
	return math.MaxInt64
}

func (m *model) sketch() *Sketch {
	s := new(Sketch)
	s.assign((*ranks)(m))
	return s
}

func randomRegister(rng *rand.Rand) Register {
	return RegisterOf([]byte{byte(rng.Uint32()), byte(rng.Uint32()), byte(rng.Uint32()), byte(rng.Uint32())})
}

// sampled returns the registers of n elements. For large n it draws each one
// from P(rank ≤ r) = exp(−n/Registers/2^r) rather than hashing them all.
func sampled(rng *rand.Rand, n float64) *model {
	m := new(model)
	if n < Registers {
		for range int(n) {
			m.raise(randomRegister(rng))
		}
		return m
	}
	for i := range m {
		m[i] = uint8(max(0, min(math.Ceil(math.Log2(n/Registers/rng.ExpFloat64())), MaxRank)))
	}
	return m
}

// anyModel returns real or forged registers, often near a change of form.
func anyModel(rng *rand.Rand) *model {
	m := new(model)
	switch rng.IntN(8) {
	case 0, 1:
		m = sampled(rng, float64(rng.IntN(12)))
	case 2:
		m = sampled(rng, math.Pow(4000, rng.Float64()))
	case 3:
		for _, i := range rng.Perm(Registers)[:maxListLen-3+rng.IntN(6)] {
			m[i] = randomRegister(rng).Rank
		}
	case 4, 5:
		m = sampled(rng, math.Pow(10, 4+5*rng.Float64()))
	case 6:
		m = sampled(rng, math.Pow(10, 9+12*rng.Float64()))
	default:
		low := rng.IntN(MaxRank + 1)
		span, from := 1+rng.IntN(MaxRank+1-low), rng.IntN(2)*rng.IntN(Registers)
		for i := from; i < Registers; i++ {
			m[i] = uint8(low + rng.IntN(span))
		}
	}
	if rng.IntN(3) == 0 {
		for range 1 << rng.IntN(10) {
			m[rng.IntN(Registers)] = uint8(rng.IntN(MaxRank + 1))
		}
	}
	return m
}

func formOf(s *Sketch) string {
	switch {
	case len(s.state) <= maxBareSize:
		return "bare"
	case s.isList():
		return "list"
	case s.isWide():
		return "wide"
	}
	return "packed"
}

func checkSketch(t *testing.T, what string, s *Sketch, m *model) {
	t.Helper()
	want := m.registers()
	if !slices.Equal(slices.Collect(s.All()), want) {
		t.Fatalf("%s: the %s form's registers differ from the model's", what, formOf(s))
	}
	var wantSummary summary
	for _, r := range want {
		wantSummary = wantSummary.raised(0, r.Rank)
	}
	if s.summary() != wantSummary || s.Len() != len(want) || s.Count() != m.count() {
		t.Fatalf("%s: the %s form has summary %v, length %d and count %d; want %v, %d and %d",
			what, formOf(s), s.summary(), s.Len(), s.Count(), wantSummary, len(want), m.count())
	}
	if len(s.State()) > 16448 || s.isList() != (len(want) <= maxListLen) {
		t.Fatalf("%s: %d registers take %d bytes", what, len(want), len(s.State()))
	}
}
