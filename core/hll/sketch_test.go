package hll

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestRedisVectors(t *testing.T) {
	t.Parallel()
	for element, want := range map[string]uint64{"": 0xd8dfea6585bc9732, "a": 0x53d2470a9b43b1a7} {
		if got := murmur64A([]byte(element)); got != want {
			t.Errorf("hash of %q = %x, want %x", element, got, want)
		}
	}
	if got := RegisterOf([]byte("a")); got != (Register{12711, 2}) {
		t.Errorf("register of a = %v", got)
	}
	for n, want := range map[int]uint64{0: 0, 1: 1, 1e3: 1001, 1e4: 9987, 1e5: 99565, 1e6: 1009972} {
		var (
			s Sketch
			m model
		)
		for i := range n {
			element := strconv.Itoa(i)
			if s.AddString(element) != m.raise(RegisterOf([]byte(element))) {
				t.Fatalf("adding %s misreports a change", element)
			}
		}
		checkSketch(t, "adds", &s, &m)
		if s.Count() != want {
			t.Errorf("%d elements count as %d, want %d", n, s.Count(), want)
		}
	}
}

func TestHashOfEveryLength(t *testing.T) {
	t.Parallel()
	const mix = 0xc6a4a7935bd1e995
	rng := seeded(1)
	for data := []byte{}; len(data) < 70; data = append(data, byte(rng.Uint32())) {
		h, word := 0xadc83b19^uint64(len(data))*mix, uint64(0)
		for i, b := range data {
			word |= uint64(b) << (i % 8 * 8)
			if i%8 == 7 {
				word *= mix
				h, word = (h^(word^word>>47)*mix)*mix, 0
			}
		}
		if len(data)%8 != 0 {
			h = (h ^ word) * mix
		}
		h = (h ^ h>>47) * mix
		if got := murmur64A(data); got != h^h>>47 {
			t.Errorf("hash of %d bytes = %x, want %x", len(data), got, h^h>>47)
		}
	}
}

// changeBorrowed applies change to s as a table would: in a slot at any
// alignment, with little or much room, amid bytes that belong to others.
// Change returns the largest size that the state passed through.
func changeBorrowed(t *testing.T, rng *rand.Rand, s *Sketch, change func(*Sketch) (peak int)) {
	t.Helper()
	start, size := rng.IntN(8), len(s.State())
	room := size + []int{0, 2, 3, 40, wideSize}[rng.IntN(5)]
	arena := bytes.Repeat([]byte{0xee}, start+room+8)
	copy(arena[start:], s.State())
	*s = Borrow(arena[start : start+size : start+room])
	used := max(size, change(s))

	state := s.State()
	inPlace := len(state) == 0 || &state[0] == &arena[start]
	if !inPlace && room >= wideSize {
		t.Fatal("the sketch left a slot that holds any form")
	}
	if !s.isList() {
		used = max(used, packedSize+2*maxExceptions*entrySize) // exceptions grow before the base lifts
	}
	used = min(used, room)
	if rest := append(bytes.Clone(arena[:start]), arena[start+used:]...); bytes.Count(rest, []byte{0xee}) != len(rest) {
		t.Fatalf("going from %d to %d bytes touched others", size, len(state))
	}
}

func TestRandomOperationsMatchTheModel(t *testing.T) {
	t.Parallel()
	moves := map[string]bool{}
	for seed := range uint64(150) {
		rng := seeded(seed)
		m := anyModel(rng)
		s := m.sketch()
		for step := range 5 {
			what, from := "seed "+strconv.Itoa(int(seed))+" step "+strconv.Itoa(step), formOf(s)
			other := anyModel(rng)
			changeBorrowed(t, rng, s, func(s *Sketch) (peak int) {
				if rng.IntN(2) == 0 {
					if s.Merge(other.sketch()) != m.merge(other) {
						t.Fatalf("%s: Merge misreports a change", what)
					}
					return len(s.State())
				}
				registers := other.registers()
				rng.Shuffle(len(registers), func(i, j int) { registers[i], registers[j] = registers[j], registers[i] })
				for _, r := range registers[:len(registers)>>(rng.IntN(2)*rng.IntN(8))] {
					if s.Raise(r) != m.raise(r) {
						t.Fatalf("%s: Raise(%v) misreports a change", what, r)
					}
					peak = max(peak, len(s.State()))
				}
				return peak
			})
			checkSketch(t, what, s, m)
			moves[from+" to "+formOf(s)] = true
			if s.Merge(s) || s.Merge(m.sketch()) {
				t.Fatalf("%s: merging the same registers changed the sketch", what)
			}
			checkSketch(t, what+" merged with itself", s, m)
		}
	}
	for _, move := range []string{"bare to list", "bare to packed", "list to packed", "list to wide", "packed to wide", "wide to packed"} {
		if !moves[move] {
			t.Errorf("no operation went from %s", move)
		}
	}
}

func TestMergeOfOneRiseInEveryCell(t *testing.T) {
	t.Parallel()
	m := sampled(seeded(1), 1e7)
	s := m.sketch()
	for _, index := range []uint16{0, cellBytes - 1, cellBytes, Registers - 1} {
		for rank := m[index] + 1; rank <= MaxRank; rank++ {
			m[index] = rank
			if !s.Merge(m.sketch()) {
				t.Fatalf("register %d rose to %d unnoticed", index, rank)
			}
			checkSketch(t, "one rise", s, m)
		}
	}
}

func TestRealElementsStayPacked(t *testing.T) {
	t.Parallel()
	rng := seeded(1)
	var merged, raised Sketch
	for n := 1e4; n <= 1e9; n *= 1.5 {
		m := sampled(rng, n)
		var copied Sketch
		for _, r := range m.registers() {
			copied.Raise(r)
			raised.Raise(r)
		}
		merged.Merge(m.sketch())
		parsed, err := ParseDelta(merged.AppendDelta(nil))
		if err != nil {
			t.Fatal(err)
		}
		for how, s := range map[string]*Sketch{"copied": &copied, "raised": &raised, "merged": &merged, "parsed": parsed} {
			if size := len(s.State()); formOf(s) != "packed" || size > 8500 {
				t.Errorf("%.0f elements, %s: %d bytes", n, how, size)
			}
		}
	}
}

func TestListSizes(t *testing.T) {
	t.Parallel()
	var s Sketch
	for n := 1; n <= maxListLen; n++ {
		s.Raise(Register{uint16(Registers - n), 1})
		if size := len(s.State()); size > 3*n+12 || n <= 8 && size != 3*n {
			t.Fatalf("%d registers take %d bytes", n, size)
		}
	}
}

func TestImpossibleRegistersAreIgnored(t *testing.T) {
	t.Parallel()
	for _, n := range []float64{0, 100, 1e6} {
		m := sampled(seeded(1), n)
		s := m.sketch()
		for _, r := range []Register{{Registers, 1}, {math.MaxUint16, 1}, {0, 0}, {0, MaxRank + 1}, {0, 255}} {
			if s.Raise(r) {
				t.Errorf("Raise(%v) reports a change", r)
			}
		}
		checkSketch(t, "impossible registers", s, m)
	}
}

func TestCountSaturates(t *testing.T) {
	t.Parallel()
	for _, rank := range []uint8{MaxRank - 1, MaxRank} {
		var s Sketch
		for i := range uint16(Registers) {
			s.Raise(Register{i, rank})
		}
		if s.Count() != math.MaxInt64 {
			t.Errorf("every register at %d counts as %d", rank, s.Count())
		}
	}
}

func TestCloneResetAndEarlyExit(t *testing.T) {
	t.Parallel()
	for _, n := range []float64{3, 100, 1e6} {
		m := sampled(seeded(1), n)
		s := m.sketch()
		clone, room := s.Clone(), cap(s.State())
		s.Reset()
		checkSketch(t, "reset", s, new(model))
		if s.AddString("a"); s.Count() != 1 || cap(s.State()) != room {
			t.Errorf("after a reset and an add: count %d, capacity %d of %d", s.Count(), cap(s.State()), room)
		}
		checkSketch(t, "clone", clone, m)
		for r := range clone.All() {
			if r != m.registers()[0] {
				t.Errorf("first register = %v", r)
			}
			break
		}
	}
}

func TestUnionMatchesTheModel(t *testing.T) {
	t.Parallel()
	var u Union
	for seed := range uint64(200) {
		rng, m := seeded(seed), new(model)
		u.Reset()
		for range rng.IntN(4) {
			part := anyModel(rng)
			m.merge(part)
			if rng.IntN(2) == 0 {
				u.Add(part.sketch())
			} else if err := u.AddDelta(part.sketch().AppendDelta(nil)); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if u.Count() != m.count() {
				t.Fatalf("seed %d: count %d, want %d", seed, u.Count(), m.count())
			}
		}
		checkSketch(t, "union "+strconv.Itoa(int(seed)), u.Sketch(), m)
	}
}

func TestBorrowedSketchesAndUnionsDoNotAllocate(t *testing.T) {
	rng, long := seeded(1), strings.Repeat("long", 100)
	slot, u := make([]byte, 0, wideSize), new(Union)
	var parts []*Sketch
	var deltas [][]byte
	for _, n := range []float64{1, 10, 1000, 1e4, 1e6, 1e9} {
		parts = append(parts, sampled(rng, n).sketch())
		deltas = append(deltas, parts[len(parts)-1].AppendDelta(nil))
	}
	allocs := testing.AllocsPerRun(3, func() {
		state := slot
		u.Reset()
		for i, part := range parts {
			s := Borrow(state)
			s.AddString(long)
			s.Merge(part)
			for index := range uint16(1500) {
				s.Raise(Register{index + uint16(i)*1500, 1})
			}
			u.Add(&s)
			if err := u.AddDelta(deltas[i]); err != nil || u.Count() != s.Count() {
				t.Errorf("union counts %d (%v), sketch %d", u.Count(), err, s.Count())
			}
			for range s.All() {
				break
			}
			state = s.State()
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
