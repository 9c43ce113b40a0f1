package server_test

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

// sendRedis sends inline commands whose replies are one line each, and leaves the connection open.
func (s *running) sendRedis(commands ...string) {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.resp)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	replies := bufio.NewReader(conn)
	for _, command := range commands {
		if _, err = io.WriteString(conn, command+"\r\n"); err == nil {
			_, err = replies.ReadString('\n')
		}
		if err != nil {
			s.t.Fatal(err)
		}
	}
}

func TestMetricsCountEveryDoorAndNameNothing(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{RESP: "127.0.0.1:0", TrustedProxies: loopbacks, Version: "v1.2.3"})
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["`+blogOrigin+`"],"public":[{"prefix":"blog:","type":"hll"}]}`, `{}`)
	page := s.connect(pageAt("203.0.113.9"), pageHi)
	for range 2 {
		page.send(batch(1, 1, add("blog:hush", "x"), add("hush", "x")))
		page.next()
	}
	s.sendRedis("SETBIT hush:bits 1 1", "PFADD hush:bits x", "AUTH wrong", "HUSH")
	s.do(nil, "GET /hush", "")

	scrape := string(s.do(nil, "GET /metrics", "").body)
	for _, want := range []string{
		`headcount_connections{door="sync"} 1`, `headcount_connections{door="redis"} 1`, `headcount_connections{door="http"} 1`,
		`headcount_batches_total{outcome="applied"} 1`, `headcount_batches_total{outcome="repeated"} 1`,
		`headcount_refusals_total{door="sync",reason="forbidden"} 1`, `headcount_refusals_total{door="http",reason="not_found"} 1`,
		`headcount_refusals_total{door="redis",reason="wrong_type"} 1`, `headcount_refusals_total{door="redis",reason="unauthorized"} 1`,
		`headcount_refusals_total{door="redis",reason="unsupported"} 1`,
		`headcount_keys 2`, `headcount_ready 1`, `headcount_build_info{version="v1.2.3"} 1`, `# TYPE go_goroutines gauge`,
	} {
		if !strings.Contains(scrape, "\n"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
	for _, private := range []string{"blog", "hush", "203.0.113.9", "127.0.0.1"} {
		if strings.Contains(scrape, private) {
			t.Errorf("the metrics show %q", private)
		}
	}

	status := s.expect(asAdmin, "GET /v1/status", "", `{"version":"v1.2.3","ready":true,"keys":2,"warnings":[],"batches":{"applied":1,"repeated":1,"deferred":0}}`)
	if syncs := status["sync"].(map[string]any); syncs["count"].(float64) < 3 || syncs["mean_seconds"].(float64) <= 0 {
		t.Errorf("after three writes, sync is %v", syncs)
	}
	backend := s.expect(asAdmin, "POST /v1/tokens", `{"name":"app","prefixes":["blog:"],"write":true}`, `{}`)["token"].(string)
	s.expectError(holding(backend), "GET /v1/status", "", http.StatusForbidden, wire.CodeForbidden, "admin")
	s.expectError(nil, "GET /v1/status", "", http.StatusUnauthorized, wire.CodeUnauthorized, "")
}

func TestTheLogHoldsNoCredentialsOrAddresses(t *testing.T) {
	t.Parallel()
	var out syncedBuffer
	s := start(t, server.Config{
		RESP: "127.0.0.1:0", TrustedProxies: loopbacks,
		Logger: slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["`+blogOrigin+`"]}`, `{}`)
	secret := s.secretOf("blog")
	backend := s.expect(asAdmin, "POST /v1/tokens", `{"name":"app","prefixes":["blog:"]}`, `{}`)["token"].(string)
	credentials := []string{token, backend, signed(t, secret, nil), signed(t, "another secret", nil), "a-mistyped-token"}
	for _, credential := range credentials {
		header := pageAt("203.0.113.9")
		s.post(header, message(blogHello(credential)))
		// This socket breaks off in the middle of a message.
		broken := s.dial(header)
		broken.send(blogHello(credential))
		broken.next()
		_, _ = broken.conn.NetConn().Write([]byte{0x82, 0xff})
		_ = broken.conn.Close()
		header.Set("Authorization", "Bearer "+credential)
		s.do(header, "POST /v1/sites/blog/checkins", `{"user":"ann"}`)
		s.do(header, "GET /nowhere?token="+credential, "")
		header.Set("X-Headcount-Dashboard", "1")
		header.Set("Sec-Fetch-Site", "same-origin")
		s.do(header, "POST /v1/session", `{"token":"`+credential+`"}`)
		s.sendRedis("AUTH " + credential)
	}
	s.stop()

	// The server's own addresses are the only ones that it may log.
	log := strings.NewReplacer(strings.TrimPrefix(s.url, "http://"), "", s.resp, "").Replace(out.String())
	for _, private := range append(credentials, secret, "203.0.113.9", "127.0.0.1") {
		if strings.Contains(log, private) {
			t.Errorf("the log has %q:\n%s", private, log)
		}
	}
	for _, want := range []string{`"msg":"started"`, `"msg":"stopping"`, `"msg":"stopped"`} {
		if !strings.Contains(log, want) {
			t.Errorf("the log lacks %s:\n%s", want, log)
		}
	}
}
