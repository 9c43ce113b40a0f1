package server_test

import (
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestGeneratedTokenAndDataOutliveARestart(t *testing.T) {
	t.Parallel()
	var log syncedBuffer
	config := server.Config{Data: filepath.Join(t.TempDir(), "new"), Logger: slog.New(slog.NewTextHandler(&log, nil))}
	s := start(t, config)
	path := filepath.Join(config.Data, "admin-token")
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Fatalf("the token's file: %v, %v", info, err)
	}
	generated := strings.TrimSpace(string(content))
	header := http.Header{"Authorization": {"Bearer " + generated}}
	s.expect(header, "POST /v1/pfadd", `{"key":"k","elements":["a"]}`, `{"changed":true}`)
	if _, err := server.New(server.Config{Data: config.Data, HTTP: "127.0.0.1:0"}); err == nil {
		t.Fatal("a second server opened the same folder")
	}
	s.stop()

	start(t, config).expect(header, "GET /v1/pfcount?key=k", "", `{"count":1}`)
	if strings.Contains(log.String(), generated) || !strings.Contains(log.String(), "admin-token") {
		t.Fatalf("the log must name the token's file, and not the token: %s", log.String())
	}
}

func TestFailedNewLetsGoOfTheStore(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	taken := strings.TrimPrefix(start(t, server.Config{}).url, "http://")
	if _, err := server.New(server.Config{Data: data, AdminToken: token, HTTP: taken}); err == nil {
		t.Fatal("bound a port that is in use")
	}
	if err := os.WriteFile(filepath.Join(data, "admin-token"), []byte("\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := server.New(server.Config{Data: data, HTTP: "127.0.0.1:0"}); err == nil || !strings.Contains(err.Error(), "empty") {
		t.Fatalf("an empty token file gave %v", err)
	}
	start(t, server.Config{Data: data, AdminToken: token}).expect(nil, "GET /readyz", "", `{"status":"ready"}`)
}

// It is not parallel, since it looks at all of the process's goroutines.
func TestATakenRedisPortLeavesNothingRunning(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	running := func() int {
		stacks := make([]byte, 1<<22)
		all := string(stacks[:runtime.Stack(stacks, true)])
		return strings.Count(all, "internal/door/") + strings.Count(all, "internal/store/")
	}
	before := running()
	if _, err := server.New(server.Config{Data: t.TempDir(), AdminToken: token, HTTP: "127.0.0.1:0", RESP: taken.Addr().String()}); err == nil {
		t.Fatal("bound a port that is in use")
	}
	testbed.Eventually(t, "its goroutines to end", func() bool { return running() <= before })
}

func TestStoppingClosesSocketsAsGoingAway(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	c := s.connect(nil, adminHi)
	go s.stop()
	c.expectError(0, wire.CodeBusy)
	c.expectClose(websocket.CloseGoingAway)
	_ = c.conn.Close()
}

func TestDemoIsOpenOnlyWhileItIsOn(t *testing.T) {
	t.Parallel()
	config := server.Config{Data: t.TempDir(), AdminToken: token, Demo: true}
	hello := wire.Hello{Version: wire.Version, Site: "demo"}
	ownPage := http.Header{"Origin": {"http://counts.example:8080"}, "Host": {"counts.example:8080"}}

	s := start(t, config)
	if answer := s.do(nil, "GET /", ""); answer.status != http.StatusFound || answer.header.Get("Location") != "demo" {
		t.Fatalf("/ answered %d %v", answer.status, answer.header)
	}
	if answer := s.do(nil, "GET /demo", ""); answer.status != http.StatusOK {
		t.Fatalf("/demo answered %d", answer.status)
	}
	c := s.connect(ownPage, hello)
	c.send(batch(1, 1, raise("demo:hll:a", 0, 16384), set("demo:bits:a", 1<<32-1), unset("demo:bits:a", 7), add("demo:other", "x")))
	c.expectAck("3:forbidden")
	if key := s.expect(asAdmin, "GET /v1/key?key=demo:hll:a", "", `{}`); key["expires_at"] == nil {
		t.Fatal("a demo key never expires")
	}
	foreign := s.dial(asPage)
	foreign.send(hello)
	foreign.expectFailure(wire.CodeOriginNotAllowed)
	s.expect(asAdmin, "PUT /v1/sites/demo", `{"timezone":"Asia/Tokyo"}`, `{"origins":["self"]}`)
	_ = c.conn.Close()
	s.stop()

	config.Demo = false
	s = start(t, config)
	s.expect(asAdmin, "GET /v1/sites/demo", "", `{"origins":[],"public":[],"timezone":"Asia/Tokyo"}`)
	s.expectError(nil, "GET /demo", "", http.StatusNotFound, wire.CodeNotFound, "")
	if answer := s.do(nil, "GET /", ""); answer.header.Get("Location") != "dashboard" {
		t.Fatalf("/ answered %s", answer.body)
	}
	c = s.dial(ownPage)
	c.send(hello)
	c.expectFailure(wire.CodeOriginNotAllowed)
}
