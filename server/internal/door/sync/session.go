package sync

import (
	"bufio"
	"context"
	"io"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/door/usage"
	"github.com/headcount/headcount/server/internal/fault"
	onlineusers "github.com/headcount/headcount/server/internal/online/users"
	"github.com/headcount/headcount/server/internal/online/visitors"
)

// link is the way back to a session's client.
type link interface {
	// welcome tells the link whose it is, before the rest of the first message is read.
	welcome(caller *access.Caller)
	// send queues a frame, and may wait for the client to take earlier ones.
	send(frame wire.Frame)
	// watch sends a key's count and, if the link lasts, its later ones.
	watch(request uint64, key string, count int64) error
	unwatch(request uint64)
	// isPersistent reports whether the link stays open after a message.
	isPersistent() bool
	// interrupt ends a persistent link from any goroutine.
	interrupt(reason error)
}

// session is the protocol's state, the same for a socket and for a POST. It handles one message
// at a time.
type session struct {
	gateway *Gateway
	link    link
	peer    access.Peer
	caller  *access.Caller // nil until Hello
	lease   *visitors.Lease
	// userLease and unbind are set by bindCredentials.
	userLease *onlineusers.Lease
	unbind    func() bool
	// handshaking says that the session holds a slot among those yet to say Hello.
	handshaking bool
}

var errTooManyConnections = busy("the server has too many connections, in all or from your address")

func (s *session) open() error {
	s.handshaking = s.gateway.handshakes.Acquire(s.peer.Address, 1, 0)
	if !s.handshaking {
		return errTooManyConnections
	}
	return nil
}

// close gives back the slot that the session holds.
func (s *session) close() {
	if s.handshaking {
		s.gateway.handshakes.Release(s.peer.Address, 1)
	} else if s.caller != nil {
		s.gateway.connections.Release(s.caller.Address(), 1)
	}
}

func (s *session) handleHello(ctx context.Context, hello wire.Hello) error {
	caller, err := s.gateway.gate.Identify(ctx, s.peer, hello.Token, hello.Site)
	if err != nil {
		named := fault.Of(err)
		s.gateway.visits.Refused(ctx, hello.Site, named.Code, named.Message)
		return err
	}
	limit := s.gateway.limits.PageSockets
	reserved := limit > 0 && caller.Anonymous() && s.link.isPersistent() && s.gateway.connections.Total() >= limit
	if reserved || !s.gateway.connections.Acquire(caller.Address(), 1, 0) {
		return errTooManyConnections
	}
	s.close()
	s.caller, s.handshaking = caller, false
	s.link.welcome(caller)
	if s.link.isPersistent() {
		return s.bindCredentials(ctx)
	}
	return nil
}

// receive handles one message. An error fails the connection.
func (s *session) receive(ctx context.Context, source io.Reader) error {
	limit, first := wire.MaxMessage, s.caller == nil
	if first {
		buffered := bufio.NewReaderSize(source, 128)
		hello, size, err := readHello(buffered)
		if err != nil {
			return err
		}
		if err := s.handleHello(ctx, hello); err != nil {
			return err
		}
		source, limit = buffered, limit-size
	} else if err := s.gateway.confirm(ctx, s.caller); err != nil {
		return err
	}

	memory := allowance{usage.Allowance{Counter: s.gateway.tokenBytes, Address: s.caller.Address()}}
	if s.caller.Anonymous() {
		memory.Counter = s.gateway.pageBytes
	}
	defer memory.Release()
	message, err := readMessage(source, limit, &memory)
	if err != nil {
		return err
	}
	var steps []step
	if !first || len(message) > 0 {
		if steps, err = decode(message, &memory); err != nil {
			return err
		}
	}
	if first {
		s.link.send(wire.Welcome{})
	}
	return s.run(ctx, steps)
}

// confirm fails when a caller's credentials no longer hold, and not when that cannot be told:
// whatever the caller asks for is then answered as a failure of its own.
func (g *Gateway) confirm(ctx context.Context, caller *access.Caller) error {
	err := g.gate.Confirm(ctx, caller)
	if err == nil {
		return nil
	}
	if named := fault.Of(err); named.Transient() && named.Code != wire.CodeCredentialsExpired {
		return nil
	}
	return err
}

func (s *session) run(ctx context.Context, steps []step) error {
	for len(steps) > 0 {
		done := 1
		switch frame := steps[0].frame.(type) {
		case wire.Batch:
			for done < len(steps) && isBatch(steps[done]) {
				done++
			}
			if err := s.apply(ctx, steps[:done]); err != nil {
				return err
			}
		case wire.Query:
			if count, err := s.count(ctx, frame.Keys...); err != nil {
				s.refuse(frame.Request, err)
			} else {
				s.link.send(wire.Count{Request: frame.Request, Value: count})
			}
		case wire.Watch:
			if err := s.startWatch(ctx, frame); err != nil {
				s.refuse(frame.Request, err)
			}
		case wire.Unwatch:
			s.link.unwatch(frame.Request)
		case wire.Here:
			s.handleHere(ctx, frame)
		case wire.Done:
			s.handleDone(ctx, frame)
		case wire.Ping:
			s.link.send(wire.Pong{})
		}
		steps = steps[done:]
	}
	return nil
}

func isBatch(s step) bool {
	_, ok := s.frame.(wire.Batch)
	return ok
}

func (s *session) refuse(request uint64, err error) {
	s.link.send(s.gateway.refusal(request, s.gateway.publicError(err)))
}
