package replica

import "github.com/headcount/headcount/core/wire"

// Done returns a message that lets the server forget the replica's own writer, and takes it as sent. The host
// must know that none of that writer's batches is left in storage or with another replica. Writing may go on.
//
// The action is Wait if the replica is stopped, has changes that are not acked, or has nothing new to say.
// Otherwise it is Post, whose answer the host ignores. A server that does not know the frame fails the
// connection, so only a host that is hanging up gets Send for its websocket, and it gets Wait if offline.
func (r *Replica) Done(hangingUp bool) Action {
	if r.link.stopped || hangingUp && !r.link.online || len(r.changed)+len(r.own.batches) > 0 || r.sequence == r.doneAt {
		return Action{WaitMillis: -1}
	}
	r.doneAt = r.sequence
	done := wire.Done{Writer: r.own.writer, Sequence: r.sequence}
	if hangingUp && r.link.state == open {
		return Action{Kind: Send, Message: wire.Append(nil, done)}
	}
	return Action{Kind: Post, Message: wire.Append(wire.Append(nil, r.hello()), done)}
}
