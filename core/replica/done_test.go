package replica

import (
	"testing"

	"github.com/headcount/headcount/core/wire"
)

func TestDoneIsSaidOnceAndOnlyWhenAllIsAcked(t *testing.T) {
	h := onlineHost(t, Config{})
	equal(t, "with no batch yet", h.Done(true).Kind, Wait)
	for i, hangingUp := range []bool{false, true} {
		sequence := uint64(i + 1)
		h.sealIncrements(1)
		h.run()
		equal(t, "before the ack", h.Done(hangingUp).Kind, Wait)
		h.hear(wire.Ack{Writer: me, Sequence: sequence})
		kind, message := Send, []byte(nil)
		if !hangingUp {
			kind, message = Post, wire.Append(nil, h.hello())
		}
		action := h.Done(hangingUp)
		equal(t, "kind", action.Kind, kind)
		equal(t, "message", string(action.Message), string(wire.Append(message, wire.Done{Writer: me, Sequence: sequence})))
		equal(t, "again", h.Done(hangingUp).Kind, Wait)
	}
	h.sealIncrements(1)
	h.run()
	h.hear(wire.Ack{Writer: me, Sequence: 3})
	h.Pause()
	equal(t, "while paused", h.Done(false).Kind, Wait)
}
