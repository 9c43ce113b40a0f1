package bench

import (
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
)

// coldBatch sets a clear bit in each of many bitmaps: from a page, and after a restart in a MULTI.
func coldBatch(t *trial) error {
	const prefix = site + ":bits:"
	d := generate(numberedKeys(prefix, 300), t.scaled(2<<20), windowStride, randomBits)
	s, err := t.coldHeadcount(coldMemory, func(s *server) error {
		public := []any{map[string]any{"prefix": prefix, "type": "bitmap", "max_offset": d.bits() - 1}}
		return errors.Join(t.putSite(s, map[string]any{"origins": []string{"*"}, "public": public}), t.storeAll(s, d))
	})
	if err != nil {
		return err
	}
	socket, err := t.openSocket(s, wire.Hello{Site: site})
	if err != nil {
		return err
	}
	batch, ids := wire.Batch{Writer: numberedWriter(0), Sequence: 1}, make([]int, len(d.keys))
	for i, key := range d.keys {
		for ids[i] = i * (d.bits() / 2 / len(ids)); bitAt(d.values[i], ids[i]) == 1; {
			ids[i]++
		}
		batch.Entries = wire.AppendEntry(batch.Entries, wire.Entry{Kind: wire.SetBits, Key: key, Bits: bitmap.Of(uint32(ids[i]))})
	}
	used, err := t.measure(s, func() error { return deliver(socket, batch) })
	if err != nil {
		return err
	}
	t.record(Figure{What: fmt.Sprintf("An anonymous batch over %s in %s", d, coldMemory), Unit: inMillis, Headcount: millis(used.elapsed)})
	t.recordUsage("That batch", used, within(160<<20))
	if s, err = t.restartCold(s, coldMemory); err != nil {
		return err
	}
	return t.clearInMulti(s, d.keys, ids)
}

// clearInMulti clears a bit of each key, which must have been set. A refusal for lack of memory is a figure.
func (t *trial) clearInMulti(s *server, keys []string, ids []int) error {
	multi, replies := s.client.TxPipeline(), make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		replies[i] = multi.SetBit(t.ctx, key, int64(ids[i]), 0)
	}
	refused := 0.0
	used, err := t.measure(s, func() error {
		_, _ = multi.Exec(t.ctx) // each reply has its own error
		for i, reply := range replies {
			switch was, err := reply.Result(); {
			case redis.HasErrorPrefix(err, "OOM"):
				refused++
			case err != nil:
				return err
			case was != 1:
				return fmt.Errorf("%s has lost the batch's bit", keys[i])
			}
		}
		return nil
	})
	t.record(Figure{What: "A MULTI over the same bitmaps", Unit: inMillis, Headcount: millis(used.elapsed)})
	t.record(Figure{What: "That MULTI: commands refused", Unit: asCount, Headcount: refused, Target: within(0)})
	t.recordUsage("That MULTI", used, nil)
	return err
}
