package connlimit

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/access"
)

const slots = 16

// serve returns a function that opens a connection and sends some text.
// A request for /hold gets its status, and stays under way.
func serve(t *testing.T, descriptors Descriptors, proxies access.Proxies) func(text string) net.Conn {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener := New(port, slots*64<<10, descriptors, proxies, false)
	routes := http.NewServeMux()
	routes.HandleFunc("/hold", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	server := &http.Server{Handler: routes, ConnState: listener.Track}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return func(text string) net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, _ = io.WriteString(conn, text)
		return conn
	}
}

func TestAnAddressAtItsShareLosesItsIdlestConnection(t *testing.T) {
	t.Parallel()
	send := serve(t, divide(1024), nil)
	oldest := send("")
	for range slots/4 - 1 {
		send("")
	}
	if answer, _ := io.ReadAll(send("GET / HTTP/1.0\r\n\r\n")); !strings.Contains(string(answer), "404") {
		t.Errorf("got %q", answer)
	}
	if answer, err := io.ReadAll(oldest); err != nil || len(answer) > 0 {
		t.Errorf("the oldest connection got %q, %v", answer, err)
	}
}

func TestRequestsUnderWayFromAnAddressLeaveRoom(t *testing.T) {
	t.Parallel()
	for share, descriptors := range map[int]Descriptors{slots / 4: divide(1024), 3: {Connections: 32, LongLived: 28}} {
		send := serve(t, descriptors, nil)
		for range share {
			if status, _ := bufio.NewReader(send("GET /hold HTTP/1.0\r\n\r\n")).ReadString('\n'); !strings.Contains(status, "200") {
				t.Fatalf("within a share of %d, got %q", share, status)
			}
		}
		if answer, _ := io.ReadAll(send("")); !strings.Contains(string(answer), `"busy"`) {
			t.Errorf("past a share of %d, got %q", share, answer)
		}
	}
}

func TestAProxyMayFillThePorchAndTheOldestMakesRoom(t *testing.T) {
	t.Parallel()
	send := serve(t, divide(1024), access.Proxies{netip.MustParsePrefix("127.0.0.0/8")})
	oldest := send("")
	for range slots - 1 {
		send("")
	}
	if answer, _ := io.ReadAll(send("GET / HTTP/1.0\r\n\r\n")); !strings.Contains(string(answer), "404") {
		t.Errorf("got %q", answer)
	}
	if answer, err := io.ReadAll(oldest); err != nil || len(answer) > 0 {
		t.Errorf("the oldest connection got %q, %v", answer, err)
	}
}
