package faults

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// limitOpenFiles sets the soft limit of a running server.
func (d doors) limitOpenFiles(files uint64) {
	var limit unix.Rlimit
	err := unix.Prlimit(d.PID(), unix.RLIMIT_NOFILE, nil, &limit)
	if limit.Cur = files; err == nil {
		err = unix.Prlimit(d.PID(), unix.RLIMIT_NOFILE, &limit, nil)
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

func firstLine(conn net.Conn, command string) string {
	_, _ = io.WriteString(conn, command)
	reply, _ := bufio.NewReader(conn).ReadString('\n')
	return strings.TrimSpace(reply)
}

// rotateJournal writes more than a file of the journal holds, and returns the first reply that is not OK.
func rotateJournal(conn net.Conn) string {
	value := strings.Repeat("headcount", 1<<17)
	for range 20 {
		if reply := firstLine(conn, fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r\n", len(value), value)); reply != "+OK" {
			return "got " + reply
		}
	}
	return ""
}

func TestConnectionsLeaveDescriptorsForTheStore(t *testing.T) {
	t.Parallel()
	const limit = 300
	server := testbed.StartServerWithOpenFiles(t, limit, "--trusted-proxy", "127.0.0.0/8")
	d := doorsOf(t, server)
	d.ask("PUT /v1/sites/blog", `{"origins":["*"]}`)
	writer, hello := d.dialTCP(d.RESP), d.message()
	firstLine(writer, "PING\r\n")
	var last net.Conn
	var sockets, clients int
	for i := range limit {
		d.dialTCP(d.URL)
		handshake, message, _ := strings.Cut(d.overSocket(fmt.Sprint("192.0.2.", i%200), len(hello), hello), "\r\n\r\n")
		if conn := d.dialTCP(d.URL); strings.Contains(firstLine(conn, handshake+"\r\n\r\n"), " 101 ") {
			_, _ = io.WriteString(conn, message)
			sockets, last = sockets+1, conn
		}
		if firstLine(d.dialTCP(d.RESP), "PING\r\n") == "+PONG" {
			clients++
		}
	}
	open, err := os.ReadDir(filepath.Join("/proc", fmt.Sprint(d.PID()), "fd"))
	if err != nil || len(open) > limit*2/3 || sockets < limit/6 || clients < limit/6 {
		t.Fatalf("%d descriptors are open, with %d websockets and %d Redis clients: %v", len(open), sockets, clients, err)
	}
	if failure := rotateJournal(writer); failure != "" {
		t.Error(failure)
	}
	d.http.CloseIdleConnections()
	d.expect("GET /readyz", "", http.StatusOK, "ready")
	_ = last.Close()
	testbed.Eventually(t, "a websocket's descriptor to be free", func() bool { return firstLine(d.dialTCP(d.RESP), "PING\r\n") == "+PONG" })
}

func TestIdleConnectionsDoNotLockTheirAddressOut(t *testing.T) {
	t.Parallel()
	d := doorsOf(t, testbed.StartServerWithOpenFiles(t, 1024))
	for range 1100 {
		conn := d.dialTCP(d.URL)
		t.Cleanup(func() { _ = conn.Close() })
	}
	if failure := rotateJournal(d.dialTCP(d.RESP)); failure != "" {
		t.Error(failure)
	}
	d.http.CloseIdleConnections()
	d.expect("GET /healthz", "", http.StatusOK, "ok")
	d.ask("PUT /v1/sites/blog", `{"origins":["*"]}`)
}

func TestPagesLeaveDescriptorsForBackends(t *testing.T) {
	t.Parallel()
	const limit = 300
	d := doorsOf(t, testbed.StartServerWithOpenFiles(t, limit, "--trusted-proxy", "127.0.0.0/8"))
	d.ask("PUT /v1/sites/blog", `{"origins":["*"]}`)
	// open reports whether a websocket is upgraded, and if it says Hello, welcomed.
	open := func(from int, hello string) bool {
		conn := d.dialTCP(d.URL)
		t.Cleanup(func() { _ = conn.Close() })
		handshake, message, _ := strings.Cut(d.overSocket(fmt.Sprint("192.0.2.", from%200), len(hello), hello), "\r\n\r\n")
		_, _ = io.WriteString(conn, handshake+"\r\n\r\n")
		reader := bufio.NewReader(conn)
		response, err := http.ReadResponse(reader, nil) //nolint:bodyclose // The connection is closed.
		if err != nil || response.StatusCode != http.StatusSwitchingProtocols {
			return false
		}
		if hello == "" {
			return true
		}
		_, _ = io.WriteString(conn, message)
		answer := make([]byte, 512)
		size, _ := reader.Read(answer)
		return size > 0 && !strings.Contains(string(answer), "busy")
	}
	fill := func(hello string) (sockets int) {
		for sockets < limit && open(sockets, hello) {
			sockets++
		}
		return sockets
	}
	if pages := fill(d.message()); pages != 102 {
		t.Errorf("%d pages have a websocket", pages)
	}
	if !open(0, string(wire.Append(nil, wire.Hello{Version: wire.Version, Token: d.AdminToken}))) {
		t.Error("a token holder got no websocket")
	}
	fill("")
	if reply := firstLine(d.dialTCP(d.RESP), "PING\r\n"); reply != "+PONG" {
		t.Errorf("the Redis port answered %q", reply)
	}
}

func TestAShortageOfDescriptorsPasses(t *testing.T) {
	t.Parallel()
	d := doorsOf(t, testbed.StartServer(t))
	writer := d.dialTCP(d.RESP)
	firstLine(writer, "INCR n\r\n")
	d.expect("GET /healthz", "", http.StatusOK, "ok")

	d.limitOpenFiles(3)
	lateHTTP, lateRedis := d.dialTCP(d.URL), d.dialTCP(d.RESP)
	if failure := rotateJournal(writer); !strings.Contains(failure, "too many files") {
		t.Fatalf("with no descriptors: %q", failure)
	}
	d.expect("GET /readyz", "", http.StatusServiceUnavailable, "too many files")
	d.expect("GET /healthz", "", http.StatusOK, "ok")

	d.limitOpenFiles(1024)
	testbed.Eventually(t, "writes to be taken again", func() bool { return rotateJournal(writer) == "" })
	if health, count := firstLine(lateHTTP, "GET /healthz HTTP/1.0\r\n\r\n"), firstLine(lateRedis, "INCR n\r\n"); !strings.Contains(health, " 200 ") || count != ":2" {
		t.Errorf("the connections that waited got %q and %q", health, count)
	}
}

func TestAStoreThatNeedsARestartFailsHealthz(t *testing.T) {
	t.Parallel()
	d := doorsOf(t, testbed.StartServer(t))
	if err := os.RemoveAll(filepath.Join(d.Data, "store", "journal")); err != nil {
		t.Fatal(err)
	}
	if rotateJournal(d.dialTCP(d.RESP)) == "" {
		t.Fatal("wrote with no folder for the journal")
	}
	d.expect("GET /healthz", "", http.StatusServiceUnavailable, "storage_failed")
}
