package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
)

func one(int) string { return ":1" }

// weigh records each side's whole RSS after write. It checks afterwards, so that reads add nothing.
func (t *trial) weigh(what string, goal *Target, write, check func(*side) error) error {
	sides, err := t.startPair(syncAlways)
	if err != nil {
		return err
	}
	var resident [2]float64
	err = sides.each(func(i int, s *side) (err error) {
		if err := write(s); err != nil {
			return err
		}
		if resident[i], err = t.settledMemory(s); err != nil {
			return err
		}
		return check(s)
	})
	t.record(Figure{What: what, Unit: inBytes, Headcount: resident[0], Redis: resident[1], Target: goal})
	return err
}

func smallSketches(t *trial) error {
	keys := t.claim(pagePrefix, pageDigits, t.scaled(10_000_000))
	return t.weigh(fmt.Sprintf("RSS with %s one-element HLLs", amount(keys.count)), atMost(0.6),
		func(s *side) error { return t.addOneEach(s, keys) },
		func(s *side) error { return t.expectOneEach(s, keys) })
}

func (t *trial) addOneEach(s *side, keys keySet) error {
	return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte {
		var element [24]byte
		i = keys.scatter(i)
		return keys.appendCommand(dst, "PFADD", i, appendVisitor(element[:0], i))
	}, one)
}

// expectOneEach counts every key, and checks the registers of a sample.
func (t *trial) expectOneEach(s *side, keys keySet) error {
	for _, i := range keys.sample() {
		if err := t.expectSketch(s, keys.name(i), sketches(1, 1, i)[0]); err != nil {
			return err
		}
	}
	return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte { return keys.appendCommand(dst, "PFCOUNT", i) }, one)
}

// denseSketches would take a billion PFADDs. It stores 9,999 elements with SET and the last with a
// PFADD that raises a register, so each side holds the key as one that it has just written.
func denseSketches(t *trial) error {
	keys := t.claim(pagePrefix, pageDigits, t.scaled(100_000))
	templates := sketches(min(templateCount, keys.count), 9999, 0)
	var last [][]byte
	var models []*hll.Sketch
	var counts []string
	for _, template := range templates {
		model, id := template.Clone(), otherVisitors
		for !model.Add(appendVisitor(nil, id)) {
			id++
		}
		last, models = append(last, appendVisitor(nil, id)), append(models, model)
		counts = append(counts, fmt.Sprint(":", model.Count()))
	}
	write := func(s *side) error {
		if err := t.fill(s, keys, templates); err != nil {
			return err
		}
		return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte { return keys.appendCommand(dst, "PFADD", i, last[i%len(last)]) }, one)
	}
	check := func(s *side) error {
		for _, i := range keys.sample() {
			if err := t.expectSketch(s, keys.name(i), models[i%len(models)]); err != nil {
				return err
			}
		}
		return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte { return keys.appendCommand(dst, "PFCOUNT", i) },
			func(i int) string { return counts[i%len(counts)] })
	}
	return t.weigh(fmt.Sprintf("RSS with %s HLLs of 10,000 elements", amount(keys.count)), atMost(0.7), write, check)
}

// spreadBitmap reports growth, since an empty server is already larger than the target.
func spreadBitmap(t *trial) error {
	sides, err := t.startPair(syncAlways)
	if err != nil {
		return err
	}
	keys, span := t.claim(bitmapPrefix, 1, 1), 4096*uint64(t.scaled(1<<20))
	var model bitmap.Bitmap
	var ids [][]byte
	for random := rand.New(rand.NewPCG(1, 2)); len(ids) < t.scaled(1_000_000); {
		if id := random.Uint64N(span); model.Set(uint32(id)) {
			ids = append(ids, strconv.AppendUint(nil, id, 10))
		}
	}
	var growth, usage [2]float64
	err = sides.each(func(i int, s *side) error {
		before, err := t.settledMemory(s)
		if err != nil {
			return err
		}
		err = stream(t.ctx, s, len(ids), func(dst []byte, j int) []byte { return keys.appendCommand(dst, "SETBIT", 0, ids[j], []byte("1")) },
			func(int) string { return ":0" })
		if err != nil {
			return err
		}
		after, err := t.settledMemory(s)
		if err != nil {
			return err
		}
		growth[i] = after - before
		if usage[i], err = s.client.Do(t.ctx, "MEMORY", "USAGE", keys.name(0)).Float64(); err != nil {
			return err
		}
		for _, id := range ids[:min(len(ids), 200)] {
			if err := t.expect(s, 1, "GETBIT", keys.name(0), id); err != nil {
				return err
			}
		}
		return t.expect(s, model.Count(), "BITCOUNT", keys.name(0))
	})
	what := fmt.Sprintf("a bitmap of %s ids spread over %s", amount(len(ids)), amount(span))
	t.record(Figure{What: "RSS added by " + what, Unit: inBytes, Headcount: growth[0], Redis: growth[1], Target: within(8 << 20)})
	t.record(Figure{What: "MEMORY USAGE of that bitmap", Unit: inBytes, Headcount: usage[0], Redis: usage[1]})
	return err
}
