package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

const (
	// keysOfAKind is enough for each writer to have cold keys as well as hot ones.
	keysOfAKind = 60
	// The bulk keys come to 16 MiB, about twice what a budget of 64 MiB keeps in memory.
	bulkKeys, bulkSize = 256, 64 << 10
)

// mixedWriters has writers for all three doors. The last is the bulk writer.
func mixedWriters() []*modelWriter {
	return []*modelWriter{socketWriter(1), socketWriter(2), httpWriter(), multiWriter(), bulkWriter()}
}

// keyPicker names a writer's keys, and follows its HLLs.
type keyPicker struct {
	*rand.Rand
	owner    string
	sketches map[string]*hll.Sketch
}

func newKeyPicker(owner string, seed uint64) keyPicker {
	return keyPicker{rand.New(rand.NewPCG(seed, 7)), owner, map[string]*hll.Sketch{}}
}

func (p keyPicker) key(kind string) string {
	return fmt.Sprintf("%s:%s:%d", kind, p.owner, p.IntN(1+p.IntN(keysOfAKind)))
}

// addTo picks a new element for an HLL, and returns the count with it.
func (p keyPicker) addTo(key string, acked keyValues) (element string, count int64) {
	if acked[key] == 0 {
		p.sketches[key] = new(hll.Sketch)
	}
	element = strconv.FormatUint(p.Uint64(), 36)
	p.sketches[key].AddString(element)
	return element, int64(p.sketches[key].Count())
}

// socketWriter sends batches that increment two counters, set a bit and add to an HLL.
func socketWriter(id byte) *modelWriter {
	pick := newKeyPicker(fmt.Sprint("socket", id), uint64(id))
	var (
		sequence uint64
		socket   *syncSocket
	)
	return &modelWriter{name: pick.owner, acked: keyValues{}, next: func(acked keyValues) modelWrite {
		sequence++
		total, counter, bits, sketch := "counter:"+pick.owner, pick.key("counter"), pick.key("bits"), pick.key("hll")
		element, count := pick.addTo(sketch, acked)
		delta := new(hll.Sketch)
		delta.AddString(element)
		batch := wire.Batch{Writer: wire.Writer{id}, Sequence: sequence, Settled: sequence - 1}
		for _, entry := range []wire.Entry{
			{Kind: wire.Increment, Key: total, Amount: 1},
			{Kind: wire.Increment, Key: counter, Amount: 3},
			{Kind: wire.SetBits, Key: bits, Bits: bitmap.Of(uint32(sequence))},
			{Kind: wire.Raise, Key: sketch, Registers: delta},
		} {
			batch.Entries = wire.AppendEntry(batch.Entries, entry)
		}
		leaves := keyValues{total: acked[total] + 1, counter: acked[counter] + 3, bits: acked[bits] + 1, sketch: count}
		return modelWrite{leaves: leaves, exactlyOnce: true, send: func(d *threeDoors) (err error) {
			if socket == nil {
				if socket, err = d.dialSync(nil, wire.Hello{Token: d.token}); err != nil {
					return err
				}
			}
			if err = socket.deliver(batch); err != nil {
				_, socket = socket.Close(), nil
			}
			return err
		}}
	}}
}

// httpWriter adds elements, sets bits and deletes keys.
func httpWriter() *modelWriter {
	pick := newKeyPicker("http", 3)
	return &modelWriter{name: pick.owner, acked: keyValues{}, next: func(acked keyValues) modelWrite {
		var (
			key, route, body string
			count            int64
		)
		if pick.IntN(2) == 0 {
			var element string
			key = pick.key("hll")
			element, count = pick.addTo(key, acked)
			route, body = "POST /v1/pfadd", fmt.Sprintf(`{"key":%q,"elements":[%q]}`, key, element)
		} else {
			key = pick.key("bits")
			count = acked[key] + 1
			route, body = "POST /v1/setbit", fmt.Sprintf(`{"key":%q,"offset":%d,"value":1}`, key, count*1000)
		}
		if pick.IntN(8) == 0 {
			route, body, count = "DELETE /v1/key?key="+key, "", 0
		}
		return modelWrite{leaves: keyValues{key: count}, send: func(d *threeDoors) error {
			_, err := d.request(route, body)
			return err
		}}
	}}
}

// multiWriter sends transactions that increment, add, set a bit and delete.
func multiWriter() *modelWriter {
	pick, ctx := newKeyPicker("multi", 4), context.Background()
	return &modelWriter{name: pick.owner, acked: keyValues{}, next: func(acked keyValues) modelWrite {
		total, counter, bits, sketch, doomed := "counter:multi", pick.key("counter"), pick.key("bits"), pick.key("hll"), pick.key("counter")
		element, count := pick.addTo(sketch, acked)
		offset := acked[bits] * 9
		leaves := keyValues{total: acked[total] + 1, counter: acked[counter] + 1, bits: acked[bits] + 1, sketch: count}
		leaves[doomed] = 0
		return modelWrite{leaves: leaves, send: func(d *threeDoors) error {
			_, err := d.redis.TxPipelined(ctx, func(multi redis.Pipeliner) error {
				multi.Incr(ctx, total)
				multi.Incr(ctx, counter)
				multi.SetBit(ctx, bits, offset, 1)
				multi.PFAdd(ctx, sketch, element)
				multi.Del(ctx, doomed)
				return nil
			})
			return err
		}}
	}}
}

// bulkWriter goes round large random strings, which push the other keys out of memory.
func bulkWriter() *modelWriter {
	source, turn, ctx := rand.NewChaCha8([32]byte{5}), 0, context.Background()
	return &modelWriter{name: "bulk", acked: keyValues{}, next: func(keyValues) modelWrite {
		turn++
		key := fmt.Sprint("text:", turn%bulkKeys)
		if source.Uint64()%16 == 0 {
			return modelWrite{leaves: keyValues{key: 0}, send: func(d *threeDoors) error { return d.redis.Del(ctx, key).Err() }}
		}
		text := make([]byte, bulkSize)
		_, _ = source.Read(text) // never fails
		return modelWrite{leaves: keyValues{key: valueOfText(text)}, send: func(d *threeDoors) error { return d.redis.Set(ctx, key, text, 0).Err() }}
	}}
}

func stepEach(t *testing.T, d *threeDoors, times int, writers ...*modelWriter) {
	t.Helper()
	for range times {
		for _, writer := range writers {
			if err := writer.step(d); err != nil {
				t.Fatalf("%s: %v", writer.name, err)
			}
		}
	}
}

func auditEach(t *testing.T, d *threeDoors, writers []*modelWriter) {
	t.Helper()
	for _, writer := range writers {
		writer.audit(t, d)
	}
}
