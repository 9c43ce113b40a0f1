package redact

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

func TestNetworkErrorsLoseTheirAddresses(t *testing.T) {
	t.Parallel()
	for _, peer := range []string{"203.0.113.9:4711", "[2001:db8::9]:4711", "[fe80::9%eth0]:4711", "[::ffff:203.0.113.9]:4711"} {
		var out strings.Builder
		logger := WithoutAddresses(slog.New(slog.NewTextHandler(&out, nil))).With("door", "http")
		at := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(peer))
		logger.Error("failed", "error", &net.OpError{Op: "read", Net: "tcp", Source: at, Addr: at, Err: errors.New("reset")}, "listening", "127.0.0.1:80")
		if want := `door=http error="read tcp [address]->[address]: reset" listening=127.0.0.1:80`; !strings.Contains(out.String(), want) {
			t.Errorf("%s: got %q, want %q", peer, out.String(), want)
		}
	}
}

func TestAFailedHandshakeNamesNoPeer(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = ForHTTP(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug})))
	server.StartTLS()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if _, err := io.WriteString(conn, "this is not TLS\r\n"); err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, conn)
	server.Close()
	if got := out.String(); !strings.Contains(got, `level=DEBUG msg="a connection failed" cause="http: TLS handshake error from [address]: `) || strings.Contains(got, "127.0.0.1") {
		t.Errorf("got %q", got)
	}
}
