package redis

import (
	"errors"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestAChangeThatTheEngineRefusesLeavesTheRestAppliedOnce(t *testing.T) {
	t.Parallel()
	long, everyOther := new(bitmap.Bitmap), make([]byte, 2<<20)
	for i := range everyOther {
		everyOther[i] = 0x55
	}
	long.WriteBytes(everyOther, 0)
	scattered := new(bitmap.Bitmap)
	for i := range uint64(11_000) {
		scattered.WriteBytes([]byte{0xff, 0xff}, (i+1)*spanBits/8-2) // at its end, a span weighs only these two bytes
	}
	for _, bits := range []*bitmap.Bitmap{long, scattered} {
		if size, want := encodedSize(bits), len(encodeBits(bits)); size != uint64(want) {
			t.Errorf("encodedSize is %d, want %d", size, want)
		}
	}
	low := []string{"--proto-max-bulk-len", "1mb"}
	for name, c := range map[string]struct {
		flags []string
		bits  *bitmap.Bitmap
		code  wire.Code
	}{
		"a round number":        {nil, bitmap.Of(100_000_000), ""},
		"the last bit":          {low, bitmap.Of(8<<20 - 1), ""},
		"a high bit":            {low, bitmap.Of(1, 100_000_000), wire.CodeOutOfRange},
		"a long payload":        {low, long, wire.CodeOutOfRange},
		"a light, long payload": {low, scattered, wire.CodeOutOfRange},
		"a command refused":     {[]string{"--user", "default", "on", "nopass", "~*", "+@all", "-setrange"}, bitmap.Of(1), wire.CodeUnsupported},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, testbed.StartSingle(t, c.flags...).URL())
			batch := store.Batch{Mark: &store.Mark{Sequence: 1}, Changes: []store.Change{
				{Op: store.Increment, Key: "n", Amount: 1}, {Op: store.SetBits, Key: "bits", Bits: c.bits, Item: 1},
			}}
			for range 2 {
				var code wire.Code
				for _, refusal := range storetest.Must(s.Apply(t.Context(), batch))(t)[0].Refusals {
					code += refusal.Err.Code
				}
				if code != c.code {
					t.Errorf("refused with %q, want %q", code, c.code)
				}
			}
			highest, _ := c.bits.Max()
			infos, isSet := storetest.Must(s.Stat(t.Context(), "n", "bits"))(t), storetest.Must(s.Bits(t.Context(), highest, "bits"))(t)[0]
			if stored := c.code == ""; infos[0].Count != 1 || isSet != stored || (infos[1].Count > 0) != stored {
				t.Errorf("got %+v, and the highest bit is %v", infos, isSet)
			}
		})
	}
}

func TestABatchThatADeniedCommandStopsBeforeAnyWriteCanBeRetried(t *testing.T) {
	t.Parallel()
	engine := testbed.StartSingle(t)
	s, admin := open(t, engine.URL()), engine.Primaries[0].Client
	sketch := new(hll.Sketch)
	sketch.Add([]byte("alice"))
	for denied, change := range map[string]store.Change{
		"getbit":   {Op: store.SetBits, Bits: bitmap.Of(1)},
		"setrange": {Op: store.SetBits, Bits: bitmap.Of(1)},
		"getrange": {Op: store.Increment, Amount: 1},
		"incrby":   {Op: store.Increment, Amount: 1},
		"pfadd":    {Op: store.Raise, Registers: sketch},
	} {
		change.Key = denied
		batch := store.Batch{Mark: &store.Mark{Scope: denied, Sequence: 1}, Changes: []store.Change{change}}
		storetest.Must(admin.Do(t.Context(), "acl", "setuser", "default", "-"+denied).Result())(t)
		if receipts, err := s.Apply(t.Context(), batch); !errors.Is(err, errUnavailable) {
			t.Errorf("without %s: got %+v, %v", denied, receipts, err)
		}
		storetest.Must(admin.Do(t.Context(), "acl", "setuser", "default", "+"+denied).Result())(t)
		storetest.Must(s.Apply(t.Context(), batch))(t)
		if info := storetest.Must(s.Stat(t.Context(), denied))(t)[0]; info.Count != 1 {
			t.Errorf("with %s again: got %+v", denied, info)
		}
	}
}
