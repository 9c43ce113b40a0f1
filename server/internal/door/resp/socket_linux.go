package resp

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// recheckTime bounds how long a hang-up can go unseen behind the last bytes that were read.
const recheckTime = 50 * time.Millisecond

// socket spares each request the read that net.Conn makes only to find nothing, and the scheduler's
// bookkeeping for calls that cannot block. Those took a fifth of the time of an unpipelined PFADD.
type socket struct {
	*net.TCPConn
	raw syscall.RawConn
	// descriptor is set while pump runs, which keeps it from being closed.
	descriptor uintptr
}

func newSocket(conn *net.TCPConn) *socket {
	raw, _ := conn.SyscallConn() // it fails only for a nil connection
	return &socket{TCPConn: conn, raw: raw}
}

// pump feeds a session until an error. It stays inside one RawConn.Read, because starting another
// forgets whether bytes have arrived since the last.
func (k *socket) pump(s *session) (err error) {
	var rechecking bool
	turn := func(descriptor uintptr) (done bool) {
		k.descriptor = descriptor
		for more := true; more; {
			var size int
			if size, err = k.receive(s); err == nil && size > 0 {
				err = s.digest(size)
			}
			if err != nil {
				return true
			}
			if size > 0 && !rechecking {
				rechecking = true
				_ = k.SetReadDeadline(time.Now().Add(recheckTime)) // on a closed connection the read fails too
			}
			more = size > 0 && s.in.filled
		}
		err = s.answer()
		return err != nil
	}
	for {
		failure := k.raw.Read(turn)
		if k.descriptor = 0; !errors.Is(failure, os.ErrDeadlineExceeded) {
			return cmp.Or(failure, err)
		}
		rechecking = false
		_ = k.SetReadDeadline(time.Time{})
	}
}

// receive reads what has arrived, if anything has.
func (k *socket) receive(s *session) (int, error) {
	room, err := s.room()
	if err != nil {
		return 0, err
	}
	switch size, errno := k.transfer(unix.SYS_RECVFROM, room, 0); {
	case errno == unix.EAGAIN:
		s.in.filled = false
		return 0, nil
	case errno != 0:
		return 0, errno
	case size == 0:
		return 0, io.EOF
	default:
		return size, nil
	}
}

// offer writes as much as the system takes at once.
func (k *socket) offer(data []byte) (int, error) {
	if k.descriptor == 0 || len(data) == 0 {
		return 0, nil
	}
	size, errno := k.transfer(unix.SYS_SENDTO, data, unix.MSG_NOSIGNAL)
	if errno != 0 && errno != unix.EAGAIN {
		return 0, errno
	}
	return max(size, 0), nil
}

func (k *socket) transfer(call uintptr, data []byte, flags uintptr) (int, syscall.Errno) {
	for {
		size, _, errno := syscall.RawSyscall6(call, k.descriptor, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), flags, 0, 0)
		if errno != unix.EINTR {
			return int(size), errno
		}
	}
}
