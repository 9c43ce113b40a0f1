package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"
)

// respReply keeps the type byte that a client library would hide.
type respReply struct {
	kind  byte
	text  string
	null  bool
	items []respReply
}

func (r respReply) String() string {
	switch {
	case r.null:
		return string(r.kind) + "nil"
	case strings.IndexByte("*%~", r.kind) >= 0:
		return fmt.Sprintf("%c%v", r.kind, r.items)
	}
	return string(r.kind) + r.text
}

// respConn is a bare connection to Redis or to the Redis port.
type respConn struct {
	net.Conn
	t       testing.TB
	replies *bufio.Reader
}

func dialRESP(t testing.TB, address string) *respConn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(3*time.Minute)))
	return &respConn{Conn: conn, t: t, replies: bufio.NewReader(conn)}
}

func encodeCommands(commands ...[]string) (stream []byte) {
	for _, words := range commands {
		stream = fmt.Appendf(stream, "*%d\r\n", len(words))
		for _, word := range words {
			stream = fmt.Appendf(stream, "$%d\r\n%s\r\n", len(word), word)
		}
	}
	return stream
}

func (c *respConn) read() (respReply, error) {
	line, err := c.replies.ReadString('\n')
	if err != nil {
		return respReply{}, err
	}
	reply := respReply{kind: line[0], text: strings.TrimSuffix(line[1:], "\r\n")}
	if strings.IndexByte("$=*%~", reply.kind) < 0 {
		reply.null = reply.kind == '_'
		return reply, nil
	}
	size, err := strconv.Atoi(reply.text)
	if reply.null = size < 0; reply.null || err != nil {
		return reply, err
	}
	switch reply.kind {
	case '$', '=':
		body := make([]byte, size+2)
		_, err := io.ReadFull(c.replies, body)
		reply.text = string(body[:size])
		return reply, err
	case '%':
		size *= 2
	}
	reply.items = make([]respReply, size)
	for i := range reply.items {
		if reply.items[i], err = c.read(); err != nil {
			break
		}
	}
	return reply, err
}

// try writes every command before it reads any reply.
func (c *respConn) try(commands ...[]string) ([]respReply, error) {
	_, err := c.Write(encodeCommands(commands...))
	replies := make([]respReply, len(commands))
	for i := 0; i < len(replies) && err == nil; i++ {
		replies[i], err = c.read()
	}
	return replies, err
}

func (c *respConn) pipeline(commands ...[]string) []respReply {
	c.t.Helper()
	replies, err := c.try(commands...)
	check(c.t, err)
	return replies
}

func (c *respConn) do(words ...string) respReply {
	c.t.Helper()
	return c.pipeline(words)[0]
}

// expect runs a command, given as words between spaces. A want that ends in "…" is a prefix.
func (c *respConn) expect(command, want string) {
	c.t.Helper()
	got := c.do(strings.Fields(command)...).String()
	if prefix, open := strings.CutSuffix(want, "…"); got != want && (!open || !strings.HasPrefix(got, prefix)) {
		c.t.Errorf("%s answered %.200q, want %q", command, got, want)
	}
}

func (c *respConn) integer(words ...string) int64 {
	c.t.Helper()
	reply := c.do(words...)
	n, err := strconv.ParseInt(reply.text, 10, 64)
	if err != nil {
		c.t.Fatalf("%q answered %.200q", words, reply)
	}
	return n
}

// info returns one field of INFO.
func (c *respConn) info(field string) string {
	c.t.Helper()
	for line := range strings.Lines(c.do("INFO").text) {
		if value, found := strings.CutPrefix(line, field+":"); found {
			return strings.TrimSpace(value)
		}
	}
	c.t.Fatalf("INFO has no %s", field)
	return ""
}
