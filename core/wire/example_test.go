package wire_test

import (
	"fmt"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

func Example() {
	var visitors hll.Sketch
	visitors.AddString("satori")
	entries := wire.AppendEntry(nil, wire.Entry{Kind: wire.Raise, Key: "visitors", Registers: &visitors})
	entries = wire.AppendEntry(entries, wire.Entry{Kind: wire.Increment, Key: "views", Amount: 1})

	message := wire.Append(nil, wire.Hello{Version: wire.Version, Site: "blog"})
	message = wire.Append(message, wire.Batch{Writer: wire.Writer{7}, Sequence: 1, Entries: entries})

	frames, err := wire.Parse(message)
	if err != nil {
		panic(err)
	}
	parsed, err := wire.ParseEntries(frames[1].(wire.Batch).Entries)
	if err != nil {
		panic(err)
	}
	fmt.Println(parsed[0].Key, parsed[0].Registers.Count())
	fmt.Println(parsed[1].Key, parsed[1].Amount)
	// Output:
	// visitors 1
	// views 1
}
