package sync

import (
	"context"
	"slices"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/wire"
)

const (
	// flushAt is the queue's size at which a message's handler stops to write it out.
	flushAt = 32 << 10
	// maxQueue is the size at which a peer counts as too slow. It is above flushAt plus the
	// largest ack, so only pushes that pile up reach it. Updates do not count: they are queued only below
	// flushAt, which also keeps a message within wire.MaxMessage.
	maxQueue = 256 << 10
	// freeUpdateBytes lets everyday deltas through however many values are on their way.
	freeUpdateBytes = 8 << 10
)

func (s *socket) send(frame wire.Frame) {
	if s.enqueue(frame) >= flushAt {
		s.flush()
	}
}

func (s *socket) enqueue(frame wire.Frame) (queued int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = wire.Append(s.queue, frame)
	return len(s.queue)
}

// push queues a frame without ever waiting for the peer.
func (s *socket) push(frame wire.Frame) {
	s.mu.Lock()
	tooSlow := len(s.queue)-int(s.queuedUpdates) >= maxQueue
	if !tooSlow && s.ending == nil {
		s.queue = wire.Append(s.queue, frame)
		s.startWriter()
	}
	s.mu.Unlock()
	if tooSlow {
		s.drop()
	}
}

func (s *socket) isBackedUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.queue) >= flushAt
}

// enqueueUpdates queues deltas of some size, and takes over the memory that is held for them. They go in
// one message, so that a client never shows the versions between.
func (s *socket) enqueueUpdates(request uint64, deltas []delta, answer bool, size, held int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.queue)
	s.queue = appendUpdates(slices.Grow(s.queue, size), request, deltas, answer)
	s.queuedUpdates += int32(len(s.queue) - before)
	s.queuedHeld += int32(held)
	if !answer || held > 0 {
		s.startWriter()
	}
}

func (s *socket) ping() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.identified != nil && s.ending == nil {
		s.pingDue = true
		s.startWriter()
	}
}

// startWriter needs s.mu.
func (s *socket) startWriter() {
	if s.flushing {
		return
	}
	s.flushing = true
	go func() {
		if err := s.gateway.recoverPanic(s.writeUntilIdle); err != nil {
			s.interrupt(err)
		}
	}()
}

func (s *socket) writeUntilIdle() error {
	for {
		s.mu.Lock()
		ping, caller := s.pingDue, s.identified
		more := ping || len(s.queue) > 0
		s.pingDue, s.flushing = false, more
		s.mu.Unlock()
		if !more {
			return nil
		}
		s.flush()
		if !ping {
			continue
		}
		// A socket that only listens learns here that its site has shut it out.
		if err := s.gateway.confirm(context.Background(), caller); err != nil {
			return err
		}
		// WriteControl would allocate a timer and a buffer, and an idle socket's garbage adds to its cost.
		s.writing.Lock()
		s.write(websocket.PingMessage, nil)
		s.writing.Unlock()
	}
}

// flush writes the queue as one message.
func (s *socket) flush() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	message, held := s.queue, int(s.queuedHeld)
	s.queue, s.queuedUpdates, s.queuedHeld = nil, 0, 0
	s.mu.Unlock()
	if len(message) > 0 {
		s.write(websocket.BinaryMessage, message)
	}
	if held > 0 {
		s.gateway.follows.memoryOf(s.caller).sending.Release(s.caller.Address(), held)
	}
}

// write needs s.writing. It drops a peer that does not take the message in time.
func (s *socket) write(kind int, message []byte) {
	if s.conn.SetWriteDeadline(time.Now().Add(s.gateway.limits.WriteTimeout)) != nil || s.conn.WriteMessage(kind, message) != nil {
		s.drop()
	}
}

// drop closes the connection at once, which also frees a writer that is stuck on it.
func (s *socket) drop() {
	s.interrupt(errGone)
	_ = s.conn.Close()
}
