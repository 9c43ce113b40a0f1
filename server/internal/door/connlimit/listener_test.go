package connlimit

import (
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
func serve(t *testing.T, proxies access.Proxies) func(text string) net.Conn {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener := New(port, slots*64<<10, ProcessDescriptors(), proxies, false)
	server := &http.Server{Handler: http.NotFoundHandler(), ConnState: listener.Track}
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

func TestAnAddressHasAQuarterOfThePlaces(t *testing.T) {
	t.Parallel()
	send := serve(t, nil)
	for range slots / 4 {
		send("")
	}
	if answer, _ := io.ReadAll(send("")); !strings.Contains(string(answer), `"busy"`) {
		t.Errorf("got %q", answer)
	}
}

func TestAProxyMayFillThePorchAndTheOldestMakesRoom(t *testing.T) {
	t.Parallel()
	send := serve(t, access.Proxies{netip.MustParsePrefix("127.0.0.0/8")})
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
