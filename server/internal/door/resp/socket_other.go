//go:build !linux

package resp

import (
	"errors"
	"net"
	"os"
	"time"
)

// writePatience is how long a write may hold up reading.
const writePatience = 20 * time.Millisecond

type socket struct{ *net.TCPConn }

func newSocket(conn *net.TCPConn) *socket { return &socket{conn} }

// pump feeds a session until an error.
func (k *socket) pump(s *session) error {
	for {
		room, err := s.room()
		if err != nil {
			return err
		}
		size, err := k.Read(room)
		if err == nil {
			err = s.digest(size)
		}
		if err == nil {
			err = s.answer()
		}
		if err != nil {
			return err
		}
	}
}

// offer writes as much as the system takes within a moment.
func (k *socket) offer(data []byte) (int, error) {
	_ = k.SetWriteDeadline(time.Now().Add(writePatience)) // on a closed connection the write fails too
	written, err := k.Write(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return written, nil
	}
	return written, err
}
