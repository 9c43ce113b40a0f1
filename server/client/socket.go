package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
)

const (
	handshakeTimeout = 10 * time.Second
	writeTimeout     = 30 * time.Second
	// farewellTimeout bounds the writing of Done and of a close frame, and the reading of the server's last words.
	farewellTimeout = time.Second
)

// run does what the replica asks until the client is closed.
func (c *Client) run() {
	defer close(c.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for c.open.Err() == nil {
		c.mu.Lock()
		action := c.replica.Step(now())
		c.dispatch(nil)
		socket := c.socket
		if action.Kind == replica.Hangup {
			c.socket = nil
		}
		c.mu.Unlock()

		switch action.Kind {
		case replica.Dial:
			c.connect()
		case replica.Send:
			socket.write(compress(action.Message))
		case replica.Hangup:
			socket.close()
		case replica.Wait:
			if timer.Stop(); action.WaitMillis > 0 {
				timer.Reset(time.Duration(action.WaitMillis) * time.Millisecond)
			}
			select {
			case <-timer.C:
			case <-c.wake:
			case <-c.open.Done():
			}
		}
	}
	c.mu.Lock()
	socket := c.socket
	c.mu.Unlock()
	socket.close()
}

// nudge makes run take another step.
func (c *Client) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Client) connect() {
	socket, err := c.dial()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.replica.Closed(now())
		c.dispatch(err)
		return
	}
	c.socket = socket
	c.replica.Opened(now())
	go c.read(socket)
}

func (c *Client) dial() (*socket, error) {
	// The websocket library heeds a context only until the TCP connection is made.
	keep := func() bool { return true }
	dialer := websocket.Dialer{
		Proxy:            http.ProxyFromEnvironment,
		HandshakeTimeout: handshakeTimeout,
		Subprotocols:     []string{wire.Subprotocol},
		WriteBufferSize:  32 << 10,
		NetDialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := c.config.Dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			keep = context.AfterFunc(c.open, func() { _ = conn.Close() })
			return meteredConn{conn, c}, nil
		},
	}
	address := c.base.JoinPath("v1", "sync")
	address.Scheme = strings.Replace(address.Scheme, "http", "ws", 1)
	header := http.Header{}
	if c.config.Origin != "" {
		header.Set("Origin", c.config.Origin)
	}
	conn, response, err := dialer.DialContext(c.open, address.String(), header) //nolint:bodyclose // the library has read it into memory
	keep()
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, fmt.Errorf("no websocket at %s: %w", address.Path, responseError(response))
	}
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(wire.MaxMessage)
	s := &socket{conn: conn}
	s.release = context.AfterFunc(c.open, s.hangUp)
	return s, nil
}

// read feeds the replica until the socket fails or is no longer the client's.
func (c *Client) read(s *socket) {
	defer s.close()
	for current := true; current; c.nudge() {
		_, message, err := s.conn.ReadMessage()
		c.mu.Lock()
		switch {
		case c.socket != s:
		case err != nil:
			c.socket = nil
			c.replica.Closed(now())
		default:
			c.replica.Receive(now(), message)
		}
		c.dispatch(err)
		current = c.socket == s
		c.mu.Unlock()
	}
}

type socket struct {
	conn *websocket.Conn
	// release stops the hanging up at Close, which is there to interrupt a blocked write.
	release func() bool
	// writing keeps the last message, which Close writes, apart from those of run.
	writing sync.Mutex
}

// write leaves the reporting of a failure to the reader, which may yet get the server's reason.
func (s *socket) write(message []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // only stores the time
	if err := s.conn.WriteMessage(websocket.BinaryMessage, message); err != nil {
		_ = s.conn.NetConn().SetReadDeadline(time.Now().Add(farewellTimeout))
	}
}

func (s *socket) close() {
	if s != nil {
		s.release()
		s.hangUp()
	}
}

// hangUp ignores errors, since the connection is of no more use either way.
func (s *socket) hangUp() {
	farewell := websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")
	_ = s.conn.WriteControl(websocket.CloseMessage, farewell, time.Now().Add(farewellTimeout))
	_ = s.conn.Close()
}

// meteredConn counts a connection's bytes for Stats.
type meteredConn struct {
	net.Conn
	client *Client
}

func (m meteredConn) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	m.client.received.Add(uint64(n))
	return n, err
}

func (m meteredConn) Write(p []byte) (int, error) {
	n, err := m.Conn.Write(p)
	m.client.sent.Add(uint64(n))
	return n, err
}
