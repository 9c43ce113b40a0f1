package connlimit

import (
	"bytes"
	"container/list"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/door/usage"
)

// lineBytes is about what a header takes in its map, besides its text.
const lineBytes = 96

var (
	tooManyConnections = refusal(http.StatusServiceUnavailable, wire.CodeBusy, "the server has too many connections, in all or from your address")
	tooManyHeaders     = refusal(http.StatusServiceUnavailable, wire.CodeBusy, "too many large headers are in flight")
	tooLarge           = refusal(http.StatusRequestHeaderFieldsTooLarge, wire.CodeTooLarge, fmt.Sprintf("the request line and headers may be at most %d bytes", MaxHeaderBytes))
	// plainTooLarge is all of the answer that net/http writes by itself, and has no hook for.
	plainTooLarge = []byte("HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n431 Request Header Fields Too Large")
)

func refusal(status int, code wire.Code, message string) []byte {
	body := fmt.Sprintf(`{"error":{"code":%q,"message":%q}}`+"\n", code, message)
	return fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"+
		"Access-Control-Allow-Origin: *\r\nConnection: close\r\n\r\n%s", status, http.StatusText(status), len(body), body)
}

// conn is an accepted connection. The listener's lock guards its changes.
type conn struct {
	*net.TCPConn
	listener *Listener
	hasSlot  bool
	// queued is its element of the waiting list, and is set while it waits for a request.
	queued atomic.Pointer[list.Element]
	// queuedFrom is its element of its address's waiting list.
	queuedFrom *list.Element
	header     usage.Allowance
	// upgraded says that it is a websocket, and holds a descriptor until Close.
	upgraded atomic.Bool
}

func (c *conn) Read(into []byte) (int, error) {
	size, err := c.TCPConn.Read(into)
	if c.queued.Load() != nil && !c.chargeHeader(into[:size]) {
		c.reject(tooManyHeaders)
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: net.ErrClosed}
	}
	return size, err
}

func (c *conn) chargeHeader(header []byte) bool {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	return c.queued.Load() == nil || c.header.Grow(len(header)+lineBytes*bytes.Count(header, []byte("\n")))
}

func (c *conn) Write(data []byte) (int, error) {
	if bytes.Equal(data, plainTooLarge) {
		_, err := c.TCPConn.Write(tooLarge)
		return len(data), err
	}
	return c.TCPConn.Write(data)
}

func (c *conn) Close() error {
	if c.upgraded.Swap(false) {
		defer c.listener.releaseWebsocket()
	}
	return c.TCPConn.Close()
}

// evict closes the connection, if there is one.
func (c *conn) evict() {
	if c != nil {
		_ = c.Close()
	}
}

// reject ignores failures: they mean that nobody is listening.
func (c *conn) reject(answer []byte) {
	if !c.listener.encrypted {
		_, _ = c.TCPConn.Write(answer)
	}
	_ = c.Close()
}
