package faults

import (
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// doorPatience is long enough for a loaded machine, and shorter than the server's own timeouts.
const doorPatience = 45 * time.Second

// doors is a server with the site "blog", behind a proxy on loopback.
type doors struct {
	*testbed.Server
	t    testing.TB
	http *http.Client
}

func doorsOf(t testing.TB, server *testbed.Server) doors {
	return doors{server, t, &http.Client{Timeout: doorPatience, Transport: new(http.Transport)}}
}

func startBlogDoors(t *testing.T, flags ...string) doors {
	server := testbed.StartServer(t, append(flags, "--trusted-proxy", "127.0.0.0/8")...)
	d := doorsOf(t, server)
	d.ask("PUT /v1/sites/blog", `{"origins":["*"],"public":[{"prefix":"blog:q:","type":"hll"},{"prefix":"blog:k:","type":"counter"},
		{"prefix":"blog:b:","type":"bitmap"},{"prefix":"blog:n:","type":"counter"}]}`)
	return d
}

// send makes a request as the admin or, given an address, as a browser there.
func (d doors) send(address, route, body string) (status int, answer []byte, err error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, d.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + d.AdminToken}}
	if address != "" {
		request.Header = http.Header{"X-Forwarded-For": {address}, "User-Agent": {"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"}}
	}
	response, err := d.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

type doorFigures struct {
	Count, Visitors, Views, Total int
	Keys                          []json.RawMessage
	Next                          string
}

func (d doors) ask(route, body string) (figures doorFigures) {
	d.t.Helper()
	status, answer, err := d.send("", route, body)
	if err = cmp.Or(err, json.Unmarshal(answer, &figures)); err != nil || status != http.StatusOK {
		d.t.Fatalf("%s: %d %s %v", route, status, answer, err)
	}
	return figures
}

func (d doors) metrics() map[string]float64 {
	d.t.Helper()
	status, answer, err := d.send("", "GET /metrics", "")
	if status != http.StatusOK {
		d.t.Fatal(status, err)
	}
	figures := map[string]float64{}
	addFigures(figures, string(answer), " ")
	return figures
}

// addFigures adds up lines of a name, a separator and a number.
func addFigures(sums map[string]float64, text, separator string) {
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), separator)
		number, _ := strconv.ParseFloat(value, 64)
		sums[name] += number
	}
}

func (doors) message(frames ...wire.Frame) string {
	message := wire.Append(nil, wire.Hello{Version: wire.Version, Site: "blog"})
	for _, frame := range frames {
		message = wire.Append(message, frame)
	}
	return string(message)
}

// dialTCP opens a connection to one of the server's ports.
func (d doors) dialTCP(address string) net.Conn {
	d.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(address, "http://"))
	if err != nil {
		d.t.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(doorPatience))
	return conn
}
