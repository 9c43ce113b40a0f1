package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	streamConnections = 8
	// streamDepth keeps a pipeline's replies within a socket's buffer, so writing never waits on reading.
	streamDepth = 1024
	streamBytes = 256 << 10
)

// A rawConn is a bare connection for commands whose replies are one line. It costs far less than a
// client library, which matters when the load shares its cores with the server.
type rawConn struct {
	net.Conn
	replies *bufio.Reader
}

// withRawConn runs work on a new connection, which is cut if ctx ends.
func withRawConn(ctx context.Context, s *server, work func(rawConn) error) error {
	options := s.client.Options()
	conn, err := options.Dialer(ctx, options.Network, options.Addr)
	if err != nil {
		return err
	}
	hangUp := func() { _ = conn.Close() } // every reply that matters has been read
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	l := rawConn{conn, bufio.NewReader(conn)}
	if options.Password != "" {
		if err := l.call(encode("AUTH", cmp.Or(options.Username, "default"), options.Password), "+OK"); err != nil {
			return err
		}
	}
	if options.DB != 0 {
		if err := l.call(encode("SELECT", strconv.Itoa(options.DB)), "+OK"); err != nil {
			return err
		}
	}
	return work(l)
}

func (l rawConn) send(commands []byte) error {
	if err := l.SetDeadline(time.Now().Add(serverTimeout)); err != nil {
		return err
	}
	_, err := l.Write(commands)
	return err
}

// receive reads a reply, which must be want or, if that is empty, anything but an error.
func (l rawConn) receive(want string) error {
	line, err := l.replies.ReadSlice('\n')
	if err != nil {
		return err
	}
	if reply := bytes.TrimSpace(line); line[0] == '-' || want != "" && string(reply) != want {
		return fmt.Errorf("the answer is %q, not %s", reply, cmp.Or(want, "a success"))
	}
	return nil
}

func (l rawConn) call(command []byte, want string) error {
	if err := l.send(command); err != nil {
		return err
	}
	return l.receive(want)
}

// stream pipelines count commands in no set order, and checks each reply against want, if given.
func stream(ctx context.Context, s *server, count int, command func(dst []byte, i int) []byte, want func(i int) string) error {
	if want == nil {
		want = func(int) string { return "" }
	}
	var taken atomic.Int64
	return inParallel(ctx, streamConnections, func(ctx context.Context, _ int) error {
		return withRawConn(ctx, s, func(l rawConn) error {
			var commands []byte
			for next, end := 0, 0; ; {
				if next == end {
					next = int(taken.Add(streamDepth)) - streamDepth
					if end = min(next+streamDepth, count); next >= count {
						return nil
					}
				}
				first := next
				for commands = commands[:0]; next < end && len(commands) < streamBytes; next++ {
					commands = command(commands, next)
				}
				if err := l.send(commands); err != nil {
					return err
				}
				for i := first; i < next; i++ {
					if err := l.receive(want(i)); err != nil {
						return fmt.Errorf("%.80q: %w", command(nil, i), err)
					}
				}
			}
		})
	})
}

func encode(words ...string) []byte {
	command := appendHeader(nil, '*', len(words))
	for _, word := range words {
		command = appendBulk(command, word)
	}
	return command
}

func appendHeader(dst []byte, kind byte, size int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(size), 10), '\r', '\n')
}

func appendBulk[T string | []byte](dst []byte, value T) []byte {
	return append(append(appendHeader(dst, '$', len(value)), value...), '\r', '\n')
}
