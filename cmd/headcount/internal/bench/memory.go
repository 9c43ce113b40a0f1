package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
)

func replyOne(int) string { return ":1" }

// compareMemory records each server's whole RSS after write. It checks afterwards, so that reads add nothing.
func (t *trial) compareMemory(what string, goal *Target, write, check func(*server) error) error {
	servers, err := t.startPair(syncAlways)
	if err != nil {
		return err
	}
	var resident [2]float64
	err = servers.each(func(i int, s *server) (err error) {
		if err := write(s); err != nil {
			return err
		}
		if resident[i], err = t.idleMemory(s); err != nil {
			return err
		}
		return check(s)
	})
	t.record(Figure{What: what, Unit: inBytes, Headcount: resident[0], Redis: resident[1], Target: goal})
	return err
}

func smallSketches(t *trial) error {
	keys := t.trackKeys(pagePrefix, pageDigits, t.scaled(10_000_000))
	return t.compareMemory(fmt.Sprintf("RSS with %s one-element HLLs", formatCount(keys.count)), atMost(0.6),
		func(s *server) error { return t.addOneEach(s, keys) },
		func(s *server) error { return t.expectOneEach(s, keys) })
}

func (t *trial) addOneEach(s *server, keys keySet) error {
	return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte {
		var element [24]byte
		i = keys.scatter(i)
		return keys.appendCommand(dst, "PFADD", i, appendVisitor(element[:0], i))
	}, replyOne)
}

// expectOneEach counts every key, and checks the registers of a sample.
func (t *trial) expectOneEach(s *server, keys keySet) error {
	for _, i := range keys.sample() {
		if err := t.expectSketch(s, keys.name(i), sketches(1, 1, i)[0]); err != nil {
			return err
		}
	}
	return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte { return keys.appendCommand(dst, "PFCOUNT", i) }, replyOne)
}

// denseSketches would take a billion PFADDs. It stores 9,999 elements with SET and the last with a
// PFADD that raises a register, so each server holds the key as one that it has just written.
func denseSketches(t *trial) error {
	keys := t.trackKeys(pagePrefix, pageDigits, t.scaled(100_000))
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
	write := func(s *server) error {
		if err := t.fill(s, keys, templates); err != nil {
			return err
		}
		return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte { return keys.appendCommand(dst, "PFADD", i, last[i%len(last)]) }, replyOne)
	}
	check := func(s *server) error {
		for _, i := range keys.sample() {
			if err := t.expectSketch(s, keys.name(i), models[i%len(models)]); err != nil {
				return err
			}
		}
		return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte { return keys.appendCommand(dst, "PFCOUNT", i) },
			func(i int) string { return counts[i%len(counts)] })
	}
	return t.compareMemory(fmt.Sprintf("RSS with %s HLLs of 10,000 elements", formatCount(keys.count)), atMost(0.7), write, check)
}

// spreadBitmap reports growth, since an empty server is already larger than the target.
func spreadBitmap(t *trial) error {
	servers, err := t.startPair(syncAlways)
	if err != nil {
		return err
	}
	keys, span := t.trackKeys(bitmapPrefix, 1, 1), 4096*uint64(t.scaled(1<<20))
	var model bitmap.Bitmap
	var ids [][]byte
	for random := rand.New(rand.NewPCG(1, 2)); len(ids) < t.scaled(1_000_000); {
		if id := random.Uint64N(span); model.Set(uint32(id)) {
			ids = append(ids, strconv.AppendUint(nil, id, 10))
		}
	}
	var growth, usage [2]float64
	err = servers.each(func(i int, s *server) error {
		before, err := t.idleMemory(s)
		if err != nil {
			return err
		}
		err = stream(t.ctx, s, len(ids), func(dst []byte, j int) []byte { return keys.appendCommand(dst, "SETBIT", 0, ids[j], []byte("1")) },
			func(int) string { return ":0" })
		if err != nil {
			return err
		}
		after, err := t.idleMemory(s)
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
	what := fmt.Sprintf("a bitmap of %s ids spread over %s", formatCount(len(ids)), formatCount(span))
	t.record(Figure{What: "RSS added by " + what, Unit: inBytes, Headcount: growth[0], Redis: growth[1], Target: within(8 << 20)})
	t.record(Figure{What: "MEMORY USAGE of that bitmap", Unit: inBytes, Headcount: usage[0], Redis: usage[1]})
	return err
}
