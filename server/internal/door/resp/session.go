package resp

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store/local"
)

// A pipeline is answered in pieces once this many bytes of replies wait.
const fullReplies = 256 << 10

// session is one connection. Only its goroutine uses it, but for what label says.
type session struct {
	server *Server
	conn   *socket
	tx     *local.Tx
	// caller is nil until a token has been shown, where one is needed.
	caller *access.Caller
	label  label
	parser parser
	in     inbox
	out    outbox
	reply  replies
	// unanswered is the number of replies that await the commit.
	unanswered int
	multi      *multi
	// executing is set while EXEC runs its commands.
	executing bool
	quitting  bool
	// unbind calls off the hang-up that comes if no token is shown in time, or if it is revoked.
	unbind func() bool
	keys   []string
}

// label is what CLIENT LIST shows. The server's mutex guards changes to it.
type label struct {
	id                     int64
	opened                 time.Time
	name, library, version string
}

func newSession(server *Server, conn *net.TCPConn, id int64) *session {
	s := &session{server: server, conn: newSocket(conn), tx: server.Store.NewTx(), label: label{id: id, opened: time.Now()}}
	s.reply.meter = server.Meter
	s.in.pool, s.out.pool, s.out.conn = &server.requests, &server.replies, s.conn
	s.parser.limits, s.unbind = limitsBeforeAuth, time.AfterFunc(authTime, s.conn.hangUp).Stop
	if server.address().IP.IsLoopback() {
		s.admit(access.Neighbour())
	}
	return s
}

func (s *session) admit(caller *access.Caller) {
	s.caller, s.parser.limits = caller, limits{arguments: maxArguments, bulk: s.server.maxBulk(), adjective: "invalid"}
	s.unbind()
	s.unbind = caller.AfterEnd(func(error) { s.conn.hangUp() })
}

func (s *session) run() {
	if broken, ok := errors.AsType[protocolError](s.conn.pump(s)); ok {
		s.reply.failure(broken)
		s.unanswered++
	}
	_ = s.answer() // the connection ends either way
	s.out.wait()
	_ = s.conn.Close()
	s.unbind()
	s.in.close()
	s.endMulti()
}

// hangUp ends a session from another goroutine. Unlike Close, it does not wait for a read under way.
func (k *socket) hangUp() { _, _ = k.CloseRead(), k.CloseWrite() }

// room returns the place for the next bytes to be read into.
func (s *session) room() ([]byte, error) {
	size := len(s.in.buffer)
	err := s.in.makeRoom(s.parser.needed)
	if len(s.in.buffer) != size {
		s.parser.arguments, s.keys = nil, nil // they would keep the old buffer alive
	}
	return s.in.buffer[s.in.end:], err
}

// digest runs the commands that some more bytes complete. It returns io.EOF to end the session.
func (s *session) digest(size int) error {
	if s.in.add(size); s.server.closed.Load() {
		return io.EOF
	}
	if s.caller != nil {
		if err := s.server.Gate.Confirm(context.Background(), s.caller); err != nil {
			return err
		}
	}
	for !s.quitting {
		arguments, size, err := s.parser.next(s.in.unread())
		if size == 0 {
			return err
		}
		if s.in.start += size; len(arguments) > 0 {
			s.dispatch(arguments)
		}
		if s.reply.size() >= fullReplies {
			if err := s.answer(); err != nil {
				return err
			}
		}
	}
	return io.EOF
}

// answer sends the replies, once what they report is durable.
func (s *session) answer() error {
	if s.unanswered == 0 {
		return nil
	}
	if err := s.tx.Wait(); err != nil {
		s.reply.rewind(place{})
		for range s.unanswered {
			s.reply.failure(storageRefusal(err))
		}
	}
	s.server.commands.Add(int64(s.unanswered))
	var err error
	for i := 0; i < len(s.reply.parts) && err == nil; i++ {
		err = s.out.send(s.reply.parts[i])
	}
	if err == nil {
		err = s.out.send(part{text: s.reply.text})
	}
	s.unanswered = 0
	if s.reply.rewind(place{}); cap(s.reply.text) > freeBuffer {
		s.reply.text = nil
	}
	return err
}

// storageRefusal starts as Redis's does when it cannot write to disk.
func storageRefusal(err error) error { return refusal("MISCONF " + fault.Of(err).Message) }
