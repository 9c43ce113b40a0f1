package resp

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store/local"
)

const (
	// A pipeline is answered in pieces once this many bytes of replies wait.
	fullReplies = 256 << 10
	// lingerTime is how long replies wait for the rest of a pipeline that is still arriving.
	lingerTime = time.Millisecond
)

// session is one connection. Only its goroutine uses it, but for what label says.
type session struct {
	server *Server
	conn   net.Conn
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
	lingering bool
	keys      []string
}

// label is what CLIENT LIST shows. The server's mutex guards changes to it.
type label struct {
	id                     int64
	opened                 time.Time
	name, library, version string
}

func newSession(server *Server, conn net.Conn, id int64) *session {
	s := &session{server: server, conn: conn, tx: server.Store.NewTx(), label: label{id: id, opened: time.Now()}}
	s.in.pool, s.out.pool, s.out.conn = &server.requests, &server.replies, conn
	s.parser.limits = limitsBeforeAuth
	if server.address().IP.IsLoopback() {
		s.admit(access.Neighbour())
	}
	return s
}

func (s *session) admit(caller *access.Caller) {
	s.caller, s.parser.limits = caller, limits{arguments: maxArguments, bulk: s.server.maxBulk(), adjective: "invalid"}
	s.resetDeadline()
}

func (s *session) resetDeadline() {
	var deadline time.Time
	if s.caller == nil {
		deadline = s.label.opened.Add(authTime)
	}
	s.lingering = false
	_ = s.conn.SetReadDeadline(deadline) // on a closed connection the read fails too
}

func (s *session) run() {
	s.resetDeadline()
	var err error
	for err == nil && !s.quitting {
		if err = s.receive(); err == nil {
			err = s.runArrived()
		}
	}
	if broken, ok := errors.AsType[protocolError](err); ok {
		s.reply.failure(broken)
		s.unanswered++
	}
	_ = s.answer() // the connection ends either way
	s.out.wait()
	_ = s.conn.Close()
	s.in.close()
	s.endMulti()
}

// receive reads more bytes. It answers first, unless more of a pipeline is on its way.
func (s *session) receive() error {
	expected := s.in.filled || len(s.in.unread()) > 0
	size := len(s.in.buffer)
	if err := s.in.makeRoom(s.parser.needed); err != nil {
		return err
	}
	if len(s.in.buffer) != size {
		s.parser.arguments, s.keys = nil, nil // they would keep the old buffer alive
	}
	if expected && s.unanswered > 0 {
		s.lingering = true
		_ = s.conn.SetReadDeadline(time.Now().Add(lingerTime))
		if err := s.in.read(s.conn); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	if err := s.answer(); err != nil {
		return err
	}
	if s.lingering {
		s.resetDeadline()
	}
	if err := s.in.read(s.conn); err != nil || s.caller == nil {
		return err
	}
	return s.server.Gate.Confirm(context.Background(), s.caller)
}

func (s *session) runArrived() error {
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
	return nil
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
