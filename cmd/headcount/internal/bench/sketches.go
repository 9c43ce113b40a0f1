package bench

import (
	"errors"
	"fmt"

	"github.com/headcount/headcount/core/hll"
)

// otherVisitors is past the ids of the visitors in any template.
const otherVisitors = 1_000_000_000

// Two random numbers make nearly every element new to its key.
func pfaddLoad(keys keySet, pipeline, requests int) load {
	return load{command: []string{"PFADD", keys.prefix + placeholder, placeholder + ":" + placeholder},
		keyspace: keys.count, connections: defaultConnections, pipeline: pipeline, requests: requests}
}

// The targets are for servers that sync before they reply.
func (d durability) target(goal *Target) *Target {
	if d != syncAlways {
		return nil
	}
	return goal
}

func pfaddSpread(pipeline, requests int, mode durability) func(*trial) error {
	return func(t *trial) error {
		keys := t.trackKeys(pagePrefix, len(placeholder), t.scaled(100_000))
		goal := atLeast(1)
		if pipeline > 1 {
			goal = atLeast(2.2)
		}
		what := fmt.Sprintf("PFADD over %s keys, pipeline %d, sync %s", formatCount(keys.count), pipeline, mode.sync)
		return t.compareWrites(mode, what, keys, 1, pfaddLoad(keys, pipeline, t.scaled(requests)), mode.target(goal))
	}
}

// pfaddThousand adds about 75 elements to each key in all, so the keys stay near their stated size.
func pfaddThousand(mode durability) func(*trial) error {
	return func(t *trial) error {
		keys := t.trackKeys(pagePrefix, len(placeholder), t.scaled(20_000))
		what := "PFADD into keys of 1,000, pipeline 64, sync " + mode.sync
		return t.compareWrites(mode, what, keys, 1000, pfaddLoad(keys, 64, 25*keys.count), mode.target(atLeast(2)))
	}
}

func (t *trial) compareWrites(mode durability, what string, keys keySet, size int, l load, goal *Target) error {
	servers, err := t.startPair(mode)
	if err != nil {
		return err
	}
	templates := sketches(templateCount, size, 0)
	if err := servers.each(func(_ int, s *server) error { return t.fill(s, keys, templates) }); err != nil {
		return err
	}
	if err := t.compareThroughput(servers, what, l, goal); err != nil {
		return err
	}
	return servers.each(func(_ int, s *server) error {
		return t.expectGrowth(s, keys, templates, func(key string, model *hll.Sketch) error {
			model.AddString("probe")
			return s.client.PFAdd(t.ctx, key, "probe").Err()
		})
	})
}

// expectGrowth checks keys after a random load, which no model can follow: they have lost nothing,
// some have grown, and one more known change does to each what it does to the model.
func (t *trial) expectGrowth(s *server, keys keySet, templates []*hll.Sketch, change func(key string, model *hll.Sketch) error) error {
	grown := false
	for _, i := range keys.sample() {
		key, template := keys.name(i), templates[i%len(templates)]
		model, err := t.fetchSketch(s, key)
		if err != nil {
			return err
		}
		if model.Merge(template) {
			return fmt.Errorf("%s has lost registers", key)
		}
		grown = grown || template.Clone().Merge(model)
		if err := change(key, model); err != nil {
			return err
		}
		if err := t.expectSketch(s, key, model); err != nil {
			return err
		}
	}
	if !grown {
		return errors.New("the load changed no key")
	}
	return nil
}

// pfmerge picks both keys at random, since merging the same pair again would have nothing to store.
func pfmerge(t *trial) error {
	servers, err := t.startPair(syncAlways)
	if err != nil {
		return err
	}
	keys := t.trackKeys(pagePrefix, len(placeholder), t.scaled(20_000))
	sources := t.trackKeys("uv:2026-12-26:/p/", len(placeholder), keys.count)
	large, small := sketches(templateCount, 1000, 0), sketches(sources.count, 10, otherVisitors)
	err = servers.each(func(_ int, s *server) error { return errors.Join(t.fill(s, keys, large), t.fill(s, sources, small)) })
	if err != nil {
		return err
	}
	l := load{command: []string{"PFMERGE", keys.prefix + placeholder, sources.prefix + placeholder},
		keyspace: keys.count, connections: defaultConnections, pipeline: 1}
	if err := t.compareThroughput(servers, "PFMERGE of 10 elements into 1,000", l, atLeast(20)); err != nil {
		return err
	}
	return servers.each(func(_ int, s *server) error {
		return t.expectGrowth(s, keys, large, func(key string, model *hll.Sketch) error {
			model.Merge(small[0])
			return s.client.PFMerge(t.ctx, key, sources.name(0)).Err()
		})
	})
}

// pfcountUnion needs no write between reads: Redis caches the count of one key, not of several.
func pfcountUnion(count int) func(*trial) error {
	return func(t *trial) error {
		servers, err := t.startPair(syncAlways)
		if err != nil {
			return err
		}
		keys, days := t.trackKeys(pagePrefix, pageDigits, count), sketches(count, 10_000, 0)
		var union hll.Union
		words, command := []string{"PFCOUNT"}, []any{"PFCOUNT"}
		for i, day := range days {
			union.Add(day)
			words, command = append(words, keys.name(i)), append(command, keys.name(i))
		}
		err = servers.each(func(_ int, s *server) error {
			if err := t.fill(s, keys, days); err != nil {
				return err
			}
			return t.expect(s, union.Count(), command...)
		})
		if err != nil {
			return err
		}
		l := load{command: words, connections: defaultConnections, pipeline: 1}
		return t.compareThroughput(servers, fmt.Sprintf("PFCOUNT of %d dense keys", count), l, atLeast(1.5))
	}
}
