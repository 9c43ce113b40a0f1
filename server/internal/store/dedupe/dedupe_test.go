package dedupe

import (
	"reflect"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

func FuzzDecode(f *testing.F) {
	var seed Memory
	seed.Remember(&store.Mark{Sequence: 2}, store.Receipt{Refusals: []store.Refusal{{Item: 1, Err: &fault.Error{Code: wire.CodeForbidden}}}, Memos: []int{3}})
	f.Add(seed.Encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		memory, err := Decode(encoded)
		if err != nil {
			return
		}
		if again, err := Decode(memory.Encode()); err != nil || !reflect.DeepEqual(again, memory) {
			t.Fatalf("%+v came back as %+v: %v", memory, again, err)
		}
	})
}
