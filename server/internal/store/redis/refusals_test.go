package redis

import (
	"testing"

	"github.com/headcount/headcount/core/bitmap"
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
	low := []string{"--proto-max-bulk-len", "1mb"}
	for name, c := range map[string]struct {
		flags []string
		bits  *bitmap.Bitmap
		code  wire.Code
	}{
		"a round number":    {nil, bitmap.Of(100_000_000), ""},
		"the last bit":      {low, bitmap.Of(8<<20 - 1), ""},
		"a high bit":        {low, bitmap.Of(1, 100_000_000), wire.CodeOutOfRange},
		"a long payload":    {low, long, wire.CodeOutOfRange},
		"a command refused": {[]string{"--user", "default", "on", "nopass", "~*", "+@all", "-setrange"}, bitmap.Of(1), wire.CodeUnsupported},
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
