package replica_test

import (
	"fmt"

	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
)

// A host with a POST transport, and a server that acks the one batch.
func Example() {
	const now = 1_700_000_000_000
	writer := wire.Writer{1} // a real host draws 16 random bytes
	r := replica.New(replica.Config{Writer: writer, Token: "secret", Transport: replica.PostOnly})

	visitors, err := r.HLL("visitors")
	if err == nil {
		err = visitors.AddString("satori")
	}
	ticket := r.Seal(now)
	fmt.Println(visitors.Local().Count(), err, r.Acked(ticket))

	for action := r.Step(now); action.Kind != replica.Wait; action = r.Step(now) {
		answer := wire.Append(wire.Append(nil, wire.Welcome{}), wire.Ack{Writer: writer, Sequence: 1})
		r.Receive(now, answer)
		r.Closed(now)
	}
	fmt.Println(r.Acked(ticket))
	// Output:
	// 1 <nil> false
	// true
}
