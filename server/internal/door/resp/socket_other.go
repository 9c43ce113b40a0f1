//go:build !linux

package resp

import (
	"errors"
	"net"
	"os"
	"time"
)

// tryWriteTimeout is how long a write may hold up reading.
const tryWriteTimeout = 20 * time.Millisecond

type socket struct{ *net.TCPConn }

func newSocket(conn *net.TCPConn) *socket { return &socket{conn} }

// readLoop passes input to a session until an error.
func (c *socket) readLoop(s *session) error {
	for {
		space, err := s.readSpace()
		if err != nil {
			return err
		}
		size, err := c.Read(space)
		if err == nil {
			err = s.handleInput(size)
		}
		if err == nil {
			err = s.flushReplies()
		}
		if err != nil {
			return err
		}
	}
}

// tryWrite writes as much as the kernel accepts within tryWriteTimeout.
func (c *socket) tryWrite(data []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(tryWriteTimeout)) // on a closed connection the write fails too
	written, err := c.Write(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return written, nil
	}
	return written, err
}
