package server_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

func (s *running) makeToken(prefixes string, write bool) (id, text string) {
	made := s.expect(asAdmin, "POST /v1/tokens", fmt.Sprintf(`{"name":"test","prefixes":[%s],"write":%t}`, prefixes, write), `{}`)
	return made["id"].(string), made["token"].(string)
}

func TestWhatEachCallerMayDo(t *testing.T) {
	s := startBlog(t, `{"prefix":"blog:q:","type":"hll"}`)
	_, reader := s.makeToken(`"app:"`, false)
	_, writer := s.makeToken(`"app:"`, true)
	_, siteReader := s.makeToken(`"hc:blog:"`, false)
	_, siteWriter := s.makeToken(`"hc:blog:"`, true)
	// The callers, by letter: page, user, reader and writer of app:, the same of the site, admin.
	callers := map[rune]string{'p': "", 'u': signed(t, s.secretOf("blog"), nil), 'r': reader, 'w': writer, 'R': siteReader, 'W': siteWriter, 'a': token}

	for _, c := range []struct{ route, body, allowed string }{
		{"POST /v1/pfadd?", `{"key":"app:h","elements":[1]}`, "wa"},
		{"POST /v1/pfadd?", `{"key":"ap","elements":[1]}`, "a"},
		{"POST /v1/pfadd?", `{"key":"blog:q:all","elements":[1]}`, "pua"},
		{"POST /v1/pfmerge?", `{"key":"app:h","sources":["other"]}`, "a"},
		{"GET /v1/pfcount?key=app:h", "", "rwa"},
		{"GET /v1/pfcount?key=app:h&key=other", "", "a"},
		{"GET /v1/sketch?key=app:h", "", "rwa"},
		{"GET /v1/getbit?key=hc:blog:online&offset=0", "", "RWa"},
		{"DELETE /v1/key?key=app:gone", "", "wa"},
		{"GET /v1/keys?prefix=app:x", "", "rwa"},
		{"GET /v1/keys?", "", "a"},
		{"POST /v1/import?", `{"keys":[{"key_base64":"YXBwOm4=","type":"counter","value":1}]}`, "wa"},
		{"GET /v1/sites/blog/pages?", "", "RWa"},
		{"GET /v1/sites/blog/users/online?", "", "RWa"},
		{"DELETE /v1/sites/blog/days/2020-01-01?", "", "Wa"},
		{"PUT /v1/sites/blog?", "{}", "a"},
		{"GET /v1/sites/blog/secret?", "", "a"},
		{"POST /v1/tokens?", `{"name":"more","prefixes":["app:"]}`, "a"},
		{"GET /v1/tokens?", "", "a"},
	} {
		for letter, credential := range callers {
			header, want := asPage, http.StatusForbidden
			if credential != "" {
				header = holding(credential)
			}
			if strings.ContainsRune(c.allowed, letter) {
				want = http.StatusOK
			}
			if got := s.do(header, c.route+"&site=blog", c.body); got.status != want {
				t.Errorf("%c: %s %s: got %d %s, want %d", letter, c.route, c.body, got.status, got.body, want)
			}
		}
	}

	for _, c := range []struct {
		frame   wire.Frame
		allowed string
	}{
		{batch(1, 1, add("app:h", "x")), "wa"},
		{batch(2, 1, set(wire.OwnKey("blog", "check-in"), 0)), "u"},
		{batch(3, 1, set(wire.UserKey("blog", "check-in", "bob"), 0)), "Wa"},
		{wire.Query{Request: 1, Keys: []string{"app:h", "other"}}, "a"},
		{wire.Watch{Request: 1, Key: "app:h"}, "rwa"},
		{wire.Watch{Request: 1, Key: wire.FigureKey("blog", wire.UsersOnline, "")}, "RWa"},
	} {
		for letter, credential := range callers {
			socket, frame := s.connect(asPage, blogHello(credential)), c.frame
			if numbered, ok := frame.(wire.Batch); ok {
				numbered.Writer[1] = byte(letter)
				frame = numbered
			}
			socket.send(frame)
			answer := fmt.Sprintf("%#v", socket.next())
			if refused := strings.Contains(answer, string(wire.CodeForbidden)); refused == strings.ContainsRune(c.allowed, letter) {
				t.Errorf("%c: %#v: got %s", letter, frame, answer)
			}
		}
	}
}

// redisLine is a Redis connection that sends inline commands.
type redisLine struct {
	t       testing.TB
	conn    net.Conn
	replies *bufio.Reader
}

func (s *running) dialRedis(token string) redisLine {
	conn, err := net.Dial("tcp", s.resp)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	line := redisLine{s.t, conn, bufio.NewReader(conn)}
	line.expect("AUTH "+token, "+OK")
	return line
}

// expect returns the reply, once it has checked how that starts.
func (l redisLine) expect(command, start string) string {
	l.t.Helper()
	_, _ = fmt.Fprintf(l.conn, "%s\r\nECHO ~\r\n", command)
	reply, err := l.replies.ReadString('~')
	if _, _ = l.replies.Discard(2); err != nil || !strings.HasPrefix(reply, start) {
		l.t.Errorf("%s: got %q %v, want %q", command, reply, err, start)
	}
	return reply
}

func TestScopesOnTheRedisPort(t *testing.T) {
	s := start(t, server.Config{RESP: "127.0.0.1:0"})
	_, reading := s.makeToken(`"app:"`, false)
	_, writing := s.makeToken(`"app:"`, true)
	reader, writer := s.dialRedis(reading), s.dialRedis(writing)
	s.dialRedis(token).expect("SET other 1", "+OK")
	writer.expect("SETBIT app:b 1 1", ":0")
	reader.expect("GETBIT app:b 1", ":1")
	reader.expect("KEYS app:*", "*1\r\n$5\r\napp:b")
	reader.expect("SCAN 0 MATCH app:*", "*2\r\n$1\r\n0\r\n*1\r\n$5\r\napp:b")
	reader.expect("SETBIT app:b 2 1", "-NOPERM")
	for _, command := range []string{
		"GET other", "RENAME app:b other", "BITOP OR app:c other", "DBSIZE", "KEYS *", "KEYS app*", "SCAN 0",
		"SCAN 0 MATCH app:* MATCH *", "FLUSHALL", "CLIENT LIST", "CONFIG RESETSTAT",
	} {
		writer.expect(command, "-NOPERM")
	}
	if info := reader.expect("INFO keyspace", "$"); strings.Contains(info, "keys=") {
		t.Error("INFO counts keys outside the scope:", info)
	}
	if reply := writer.expect("MULTI\r\nSET app:s 1\r\nAUTH "+token+"\r\nEXEC", "+OK"); !strings.Contains(reply, "inside a transaction") {
		t.Error("the token changed under a queued command:", reply)
	}
	writer.expect("GET other", "-NOPERM")
}

func TestRevokingClosesIdleConnections(t *testing.T) {
	s := start(t, server.Config{RESP: "127.0.0.1:0"})
	s.expect(asAdmin, "PUT /v1/sites/blog", `{}`, `{}`)
	id, text := s.makeToken(`""`, true)
	_, other := s.makeToken(`""`, true)
	socket, stream, line, moved := s.connect(nil, blogHello(text)), s.openStream(holding(text)), s.dialRedis(text), s.dialRedis(text)
	moved.expect("AUTH "+other, "+OK")
	s.expectError(holding(text+"A"), "GET /v1/keys", "", http.StatusUnauthorized, wire.CodeUnauthorized, "not valid")

	s.expect(asAdmin, "DELETE /v1/tokens/"+id, "", `{"existed":true}`)
	socket.expectFailure(wire.CodeUnauthorized)
	if event := nextEvent(stream); event != "" || stream.Err() != nil {
		t.Error("the stream did not end:", event, stream.Err())
	}
	if _, err := line.replies.ReadByte(); !errors.Is(err, io.EOF) {
		t.Error("the Redis connection did not end:", err)
	}
	moved.expect("PING", "+PONG")
	s.expectError(holding(text), "GET /v1/keys", "", http.StatusUnauthorized, wire.CodeUnauthorized, "not valid")
	s.expectError(asAdmin, "DELETE /v1/tokens/"+id, "", http.StatusNotFound, wire.CodeNotFound, id)
	s.expectError(asAdmin, "POST /v1/tokens", `{"name":"x"}`, http.StatusBadRequest, wire.CodeMalformed, "prefixes")
}
