package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// doorTimeout allows for a machine that runs every trial at once.
const doorTimeout = 2 * time.Minute

// threeDoors reaches one run of a server. It never repeats a write, so a failure is seen as one.
type threeDoors struct {
	url, token string
	http       *http.Client
	redis      *redis.Client
}

func reachDoors(t *testing.T, url, token, redisAddress string) *threeDoors {
	d := &threeDoors{
		url: url, token: token, http: &http.Client{Transport: &http.Transport{}, Timeout: doorTimeout},
		redis: redis.NewClient(&redis.Options{Addr: redisAddress, MaxRetries: -1, DialerRetries: 1, ReadTimeout: doorTimeout}),
	}
	t.Cleanup(d.close)
	return d
}

func threeDoorsOf(t *testing.T, s *testbed.Server) *threeDoors {
	return reachDoors(t, s.URL, s.AdminToken, s.RESP)
}

// serveInProcess runs a server until stop is called or the test ends.
func serveInProcess(t *testing.T, data string) (d *threeDoors, stop func() error, err error) {
	const token = "token-of-the-trials"
	s, err := server.New(server.Config{Data: data, HTTP: "127.0.0.1:0", RESP: "127.0.0.1:0", AdminToken: token, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx) }()
	d = reachDoors(t, s.URL(), token, s.RESPAddress())
	stop = sync.OnceValue(func() error {
		d.close()
		cancel()
		return <-ended
	})
	t.Cleanup(func() { _ = stop() })
	return d, stop, nil
}

func (d *threeDoors) close() {
	d.http.CloseIdleConnections()
	_ = d.redis.Close()
}

// request takes a route such as "GET /readyz". Any status but 200 is an error that has the body.
func (d *threeDoors) request(route, body string) (string, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, d.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + d.token}, "Content-Type": {"application/json"}}
	response, err := d.http.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %d %s", route, response.StatusCode, answer)
	}
	return string(answer), err
}

// scrape returns the values of metrics that have no labels.
func (d *threeDoors) scrape(t *testing.T, names ...string) (values []float64) {
	t.Helper()
	page, err := d.request("GET /metrics", "")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		line := regexp.MustCompile(`\n` + name + ` (\S+)`).FindStringSubmatch(page)
		if line == nil {
			t.Fatalf("/metrics lacks %s", name)
		}
		value, err := strconv.ParseFloat(line[1], 64)
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	return values
}

// syncSocket is a websocket with one batch under way at a time.
type syncSocket struct{ *websocket.Conn }

func (d *threeDoors) dialSync(header http.Header, hello wire.Hello) (*syncSocket, error) {
	dialer := websocket.Dialer{Subprotocols: []string{wire.Subprotocol}, HandshakeTimeout: doorTimeout}
	conn, _, err := dialer.Dial("ws"+strings.TrimPrefix(d.url, "http")+"/v1/sync", header) //nolint:bodyclose // the library has read it into memory
	if err != nil {
		return nil, err
	}
	hello.Version = wire.Version
	if err := conn.WriteMessage(websocket.BinaryMessage, wire.Append(nil, hello)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &syncSocket{conn}, nil
}

// deliver sends frames, one of them a batch, and returns nil once that is acked whole.
func (s *syncSocket) deliver(frames ...wire.Frame) error {
	var message []byte
	for _, frame := range frames {
		message = wire.Append(message, frame)
	}
	err := cmp.Or(s.SetReadDeadline(time.Now().Add(doorTimeout)), s.WriteMessage(websocket.BinaryMessage, message))
	for err == nil {
		if _, message, err = s.ReadMessage(); err != nil {
			break
		}
		frames, err = wire.Parse(message)
		for _, frame := range frames {
			switch frame := frame.(type) {
			case wire.Ack:
				if len(frame.Refusals) > 0 {
					return fmt.Errorf("refused: %+v", frame.Refusals)
				}
				return nil
			case wire.Retry:
				return fmt.Errorf("told to retry: %s", frame.Code)
			case wire.Error:
				return fmt.Errorf("%s: %s", frame.Code, frame.Message)
			}
		}
	}
	return err
}
