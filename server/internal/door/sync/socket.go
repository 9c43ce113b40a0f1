package sync

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/fault"
)

// lingerTime is how long a failed socket is drained. Closing it with unread input would reset it,
// and the peer could lose the frame that says why.
const lingerTime = time.Second

var (
	errGoingAway = errors.New("the server is stopping")
	// errGone ends a socket whose peer cannot be told anything.
	errGone = errors.New("the peer is gone")
)

func newUpgrader(limits Limits) websocket.Upgrader {
	return websocket.Upgrader{
		HandshakeTimeout: limits.WriteTimeout,
		Subprotocols:     []string{wire.Subprotocol},
		// An idle socket keeps its read buffer, so it is tiny. Large reads go around it.
		ReadBufferSize:  256,
		WriteBufferPool: &sync.Pool{},
		// Origins are a matter for the site that Hello names.
		CheckOrigin: func(*http.Request) bool { return true },
		// Upgrade returns the error, for its caller to answer.
		Error: func(http.ResponseWriter, *http.Request, int, error) {},
	}
}

// socket is a session over a websocket. While idle it has one goroutine, with a small stack.
type socket struct {
	session
	conn  *websocket.Conn
	group uint8
	// reading says that a message is on its way in, whose deadline a pong must not extend.
	reading bool
	// watches is guarded by the hub's lock.
	watches map[uint64]*watch
	// followers is guarded by the follow hub's lock.
	followers map[uint64]*follower

	writing sync.Mutex // held for the whole of a flush

	mu         sync.Mutex
	ending     error
	identified *access.Caller
	queue      []byte
	// queuedUpdates is the part of queue that is Updates, and queuedHeld the part that holds memory for sending.
	queuedUpdates, queuedHeld int32
	pingDue                   bool
	flushing                  bool
}

// Upgrade turns a request into a sync connection, and returns without waiting for its end.
// After an error, nothing has been written to the response.
func (g *Gateway) Upgrade(response http.ResponseWriter, request *http.Request, peer access.Peer) error {
	if offered := websocket.Subprotocols(request); len(offered) > 0 && !slices.Contains(offered, wire.Subprotocol) {
		return fault.New(wire.CodeUnsupported, "this server speaks the subprotocol %s, not %.80q", wire.Subprotocol, offered[0])
	}
	conn, err := g.upgrader.Upgrade(response, request, nil)
	if refused, ok := errors.AsType[websocket.HandshakeError](err); ok {
		return fault.New(wire.CodeMalformed, "%s", refused.Error())
	}
	if err == nil {
		g.serve(conn, peer)
	}
	return nil
}

func (g *Gateway) serve(conn *websocket.Conn, peer access.Peer) {
	s := &socket{conn: conn}
	s.session = session{gateway: g, link: s, peer: peer}
	conn.SetPongHandler(s.extendDeadline)
	pong := conn.PingHandler()
	conn.SetPingHandler(func(data string) error { return errors.Join(s.extendDeadline(data), pong(data)) })
	s.setReadTimeout(g.limits.HelloTimeout)
	if err := s.open(); err != nil {
		s.interrupt(err)
	}
	if !g.register(s) {
		s.finish(errGoingAway)
		return
	}
	go s.listen()
}

// listen waits for messages. It hands each to a goroutine of its own, because the stack that
// handling grows would otherwise stay with the idle socket.
func (s *socket) listen() {
	handled := make(chan bool)
	for open := true; open; open = <-handled {
		kind, message, err := s.conn.NextReader()
		go s.handle(kind, message, err, handled)
	}
}

func (s *socket) handle(kind int, message io.Reader, readErr error, handled chan<- bool) {
	growStack()
	err := s.gateway.recoverPanic(func() error { return s.handleMessage(kind, message, readErr) })
	if err != nil {
		s.finish(err)
		s.gateway.unregister(s)
	}
	handled <- err == nil
}

// growStack gives a new goroutine the stack that a visit needs. Growing it later, with many frames to
// adjust, took 8% of the server's time.
//
//go:noinline
func growStack() {
	var frame [5 << 10]byte
	runtime.KeepAlive(&frame)
}

func (s *socket) handleMessage(kind int, message io.Reader, readErr error) error {
	if ending := s.reasonToEnd(); ending != nil {
		return ending
	}
	if failure, ok := errors.AsType[net.Error](readErr); ok && failure.Timeout() {
		return busy("nothing arrived in time")
	}
	if readErr != nil {
		return errGone
	}
	if kind != websocket.BinaryMessage {
		return fault.New(wire.CodeMalformed, "messages must be binary, not text")
	}
	s.reading = true
	if s.caller != nil {
		s.setReadTimeout(s.gateway.limits.IdleTimeout)
	}
	if err := s.receive(context.Background(), message); err != nil {
		return err
	}
	s.flush()
	s.reading = false
	s.setReadTimeout(s.gateway.limits.IdleTimeout)
	return nil
}

func (s *socket) extendDeadline(string) error {
	if s.caller != nil && !s.reading {
		s.setReadTimeout(s.gateway.limits.IdleTimeout)
	}
	return nil
}

func (s *socket) welcome(caller *access.Caller) {
	s.setReadTimeout(s.gateway.limits.IdleTimeout)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identified = caller
}

// setReadTimeout gives the peer this long to be heard from.
func (s *socket) setReadTimeout(within time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending == nil {
		// This fails only on a closed connection, and then so does the next read.
		_ = s.conn.SetReadDeadline(time.Now().Add(within))
	}
}

// interrupt ends the socket from any goroutine, without waiting.
func (s *socket) interrupt(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending == nil {
		s.ending = reason
		_ = s.conn.SetReadDeadline(time.Now())
	}
}

func (s *socket) reasonToEnd() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ending
}

// finish tells the peer why the socket ends, if it can, and frees all that the socket holds.
func (s *socket) finish(err error) {
	s.interrupt(err)
	s.gateway.hub.removeAll(s)
	s.gateway.follows.removeAll(s)
	s.gateway.visits.Leave(s.lease)
	s.gateway.online.Leave(s.userLease)
	if s.unbind != nil {
		s.unbind()
	}
	if reason := s.reasonToEnd(); !errors.Is(reason, errGone) {
		s.sendClose(reason)
	}
	_ = s.conn.Close()
	s.flush() // fails at once, and gives back the memory of what is still queued
	s.close()
}

// sendClose ignores failures: they mean that nobody is listening.
func (s *socket) sendClose(reason error) {
	closing := websocket.FormatCloseMessage(websocket.CloseGoingAway, errGoingAway.Error())
	if errors.Is(reason, errGoingAway) {
		// A replica sees frames and not close codes. This one makes it back off before it reconnects.
		s.send(wire.Error{Code: wire.CodeBusy, Message: errGoingAway.Error(), Transient: true})
	} else {
		named, code := s.gateway.publicError(reason), websocket.ClosePolicyViolation
		if named.Transient() {
			code = websocket.CloseTryAgainLater
		}
		closing = websocket.FormatCloseMessage(code, string(named.Code))
		s.send(s.gateway.refusal(0, named))
	}
	s.flush()
	deadline := time.Now().Add(lingerTime)
	if s.conn.WriteControl(websocket.CloseMessage, closing, deadline) != nil {
		return
	}
	raw := s.conn.NetConn()
	if half, ok := raw.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = raw.SetReadDeadline(deadline)
	_, _ = io.Copy(io.Discard, raw)
}

func (s *socket) watch(request uint64, key string, count int64) error {
	return s.gateway.hub.add(s, request, key, count)
}

func (*socket) isPersistent() bool { return true }

func (s *socket) unwatch(request uint64) {
	s.gateway.hub.remove(s, request)
	s.gateway.follows.remove(s, request)
}

func (s *socket) following(request uint64) (*follower, int) {
	return s.gateway.follows.following(s, request)
}

func (s *socket) answerFollow(_ *session, q *question) error {
	for {
		if done, err := s.gateway.follows.answerSocket(s, q); done {
			return err
		}
		s.flush()
	}
}
