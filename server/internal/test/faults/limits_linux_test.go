package faults

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
)

const limitsBudget = 128 << 20

func (d doors) head(route, header string, length int) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: h\r\n%s\r\nContent-Length: %d\r\n\r\n", route, header, length)
}

// overSocket is a websocket's handshake, and a message that declares a length. Its mask is zero.
func (d doors) overSocket(address string, length int, message string) string {
	return d.head("GET /v1/sync", "X-Forwarded-For: "+address+"\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==", 0) +
		string([]byte{0x82, 0xff, 0, 0, 0, 0, byte(length >> 24), byte(length >> 16), byte(length >> 8), byte(length), 0, 0, 0, 0}) + message
}

// sendRaw sends text without waiting for the server to take it. A handshake's answer is read first.
func (d doors) sendRaw(port, text string) net.Conn {
	conn := d.dialTCP(port)
	if handshake, rest, _ := strings.Cut(text, "\r\n\r\n"); strings.Contains(handshake[:min(len(handshake), 300)], "websocket") {
		_, _ = io.WriteString(conn, handshake+"\r\n\r\n")
		_, _ = conn.Read(make([]byte, 12))
		text = rest
	}
	go func() { _, _ = io.WriteString(conn, text) }()
	return conn
}

// refuseEach returns how long the slowest refusal took.
func (d doors) refuseEach() (slowest time.Duration) {
	admin := "Authorization: Bearer " + d.AdminToken
	post := func(route, header, body string) string { return d.head("POST "+route, header, len(body)) + body }
	sync := func(frames ...wire.Frame) string { return post("/v1/sync", admin, d.message(frames...)) }
	var pings, watches []wire.Frame
	for i := range wire.MaxFrames + 1 {
		pings, watches = append(pings, wire.Ping{}), append(watches, wire.Watch{Request: uint64(i + 1), Key: "blog:q:a"})
	}
	watching, long := d.message(watches[:wire.MaxWatches+1]...), strings.Repeat("k", wire.MaxKey+1)
	for _, c := range []struct{ what, port, text, want string }{
		{"headers", d.URL, d.head("GET /healthz", "X: "+strings.Repeat("x", 140<<10), 0), `"too_large"`},
		{"a declared body", d.URL, d.head("POST /v1/pfadd", admin, 1<<30), `"too_large"`},
		{"a chunked body", d.URL, "POST /v1/pfadd HTTP/1.1\r\nHost: h\r\n" + admin + "\r\nTransfer-Encoding: chunked\r\n\r\nffffff\r\n" + strings.Repeat(" ", 9<<20), `"too_large"`},
		{"a page's body", d.URL, post("/v1/pfadd?site=blog", "X: x", strings.Repeat(" ", 64<<10+1)), `"too_large"`},
		{"JSON values", d.URL, post("/v1/import", admin, `{"keys":[`+strings.Repeat("{},", 1<<20)+"{}]}"), `"too_large"`},
		{"a key", d.URL, d.head("GET /v1/pfcount?key="+long, admin, 0), `"invalid_key"`},
		{"a union", d.URL, d.head("GET /v1/pfcount?"+strings.Repeat("key=a&", wire.MaxUnion+1), admin, 0), `"too_large"`},
		{"dates", d.URL, d.head("GET /v1/sites/blog/stats?by=day&from=1980-01-01&to=2020-01-01", admin, 0), `"too_large"`},
		{"a posted message", d.URL, post("/v1/sync", admin, d.message()+strings.Repeat("x", wire.MaxMessage)), "too_large"},
		{"frames", d.URL, sync(pings...), "too_large"},
		{"a decompressed size", d.URL, sync(wire.Compressed{Codec: wire.Zstd, Size: 1 << 30}), "too_large"},
		{"a socket's message", d.URL, d.overSocket("192.0.2.1", 1<<30, d.message()+strings.Repeat("x", 2<<20)), "too_large"},
		{"watches", d.URL, d.overSocket("192.0.2.1", len(watching), watching), "too_large"},
		{"a Redis argument", d.RESP, "*2\r\n$3\r\nGET\r\n$1000000000\r\n", "Protocol error"},
		{"Redis arguments", d.RESP, "*2000000\r\n", "Protocol error"},
		{"an inline command", d.RESP, strings.Repeat("x", 70<<10), "Protocol error"},
		{"a Redis key", d.RESP, "GET " + long + "\r\n", "at most"},
	} {
		began, conn := time.Now(), d.sendRaw(c.port, c.text)
		var answer []byte
		for piece := make([]byte, 4096); !strings.Contains(string(answer), c.want); {
			size, err := conn.Read(piece)
			if answer = append(answer, piece[:size]...); err != nil {
				d.t.Errorf("%s: got %.300q and %v, want %s", c.what, answer, err, c.want)
				break
			}
		}
		slowest = max(slowest, time.Since(began))
		_ = conn.Close()
	}
	return slowest
}

// stall opens connections that stop short of a request's end, or never read their answers.
func (d doors) stall() (stalled []net.Conn) {
	admin, filler := "Authorization: Bearer "+d.AdminToken, strings.Repeat(" ", 7<<20)
	pings := string([]byte{0x82, 0x82, 0, 0, 0, 0}) + string(wire.Append(nil, wire.Ping{}))
	hello := d.message()
	for _, c := range []struct {
		count      int
		port, text string
	}{
		{300, d.URL, "GET /healthz HTTP/1.1\r\n"},
		{200, d.URL, "GET /healthz HTTP/1.1\r\nX: " + filler[:120<<10]},
		{200, d.URL, d.head("POST /v1/pfadd?site=blog", "X-Forwarded-For: 192.0.2.2", 64<<10) + filler[:63<<10]},
		{30, d.URL, d.head("POST /v1/pfadd", admin, 8<<20) + filler},
		{50, d.URL, d.head("POST /v1/sync", "X-Forwarded-For: 192.0.2.3", 1<<20) + hello + filler[:1000<<10]},
		{50, d.URL, d.overSocket("192.0.2.4", 1<<20, hello+filler[:1000<<10])},
		{20, d.RESP, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$8000000\r\n" + filler},
		{30, d.URL, strings.Repeat(d.head("GET /v1/bitmap?key=wide", admin, 0), 3)},
		{2, d.URL, d.overSocket("192.0.2.5", len(hello), hello+strings.Repeat(pings, 5_000))},
		{20, d.RESP, strings.Repeat("GET wide\r\n", 20)},
	} {
		for range c.count {
			stalled = append(stalled, d.sendRaw(c.port, c.text))
		}
	}
	return stalled
}

// writeNormally is an ordinary client, which adds one to a counter at each door in turn.
func (d doors) writeNormally(ctx context.Context, redis net.Conn) (writes int, slowest time.Duration) {
	socket, replies := d.Dial(), bufio.NewReader(redis)
	for ; ctx.Err() == nil; writes += 3 {
		began := time.Now()
		one := firstBatchOf(uint64(writes), wire.Entry{Kind: wire.Increment, Key: "blog:n:ordinary", Amount: 1})
		status, _, postErr := d.send("198.51.100.7", "POST /v1/sync", d.message(one))
		_ = redis.SetDeadline(time.Now().Add(doorPatience))
		_, _ = io.WriteString(redis, "INCR blog:n:ordinary\r\n")
		reply, _ := replies.ReadString('\n')
		_ = socket.Increment("blog:n:ordinary", 1) // Flush or the total shows a failure
		if err := socket.Flush(d.t.Context()); err != nil || status != http.StatusOK || !strings.HasPrefix(reply, ":") {
			d.t.Errorf("the ordinary client got %d (%v), %q and %v", status, postErr, reply, err)
			break
		}
		slowest = max(slowest, time.Since(began))
		time.Sleep(sized(20*time.Millisecond, 200*time.Millisecond))
	}
	return writes, slowest
}

func TestTrialInputPastEachLimit(t *testing.T) {
	d := startBlogDoors(t, "--memory", fmt.Sprint(limitsBudget>>20, "MiB"))
	setup := d.sendRaw(d.RESP, fmt.Sprintf("*3\r\n$3\r\nSET\r\n$4\r\nwide\r\n$%d\r\n%s\r\n", 4<<20, strings.Repeat("U", 4<<20)))
	if reply, err := bufio.NewReader(setup).ReadString('\n'); reply != "+OK\r\n" {
		t.Fatal(reply, err)
	}
	var writes, stalls int
	var slowestTurn, slowestRefusal time.Duration
	var ordinary sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer ordinary.Wait()
	defer stop()
	ordinary.Go(func() { writes, slowestTurn = d.writeNormally(ctx, setup) })

	d.ask("POST /v1/pfadd", `{"key":"many","elements":[`+strings.Repeat("1,", sized(200_000, 2<<20))+"1]}")
	slowestRefusal = d.refuseEach()
	for range sized(1, 20) {
		stalled := d.stall()
		// The stalls last a set time, since their lasting is what is tried.
		time.Sleep(sized(2*time.Second, 15*time.Second))
		for _, conn := range stalled {
			_ = conn.Close()
		}
		stalls += len(stalled)
	}
	// The pools are whole again once a large body gets through.
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		status, _, err := d.send("", "POST /v1/pfadd", `{"key":"many","elements":[]}`+strings.Repeat(" ", 7<<20))
		if status == http.StatusOK {
			break
		} else if time.Since(began) > doorPatience {
			t.Fatal("a large body is still refused:", status, err)
		}
	}
	stop()
	ordinary.Wait()
	if total := d.ask("GET /v1/key?key=blog:n:ordinary", "").Count; total != writes || writes == 0 {
		t.Errorf("%d of the ordinary client's %d writes are counted", total, writes)
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.PID()))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var peak int
	// Each door's pool can fill at once, and together they pass the budget.
	if _, err := fmt.Sscan(rest, &peak); err != nil || peak<<10 > 2*limitsBudget {
		t.Errorf("peak memory is %d KiB: %v", peak, err)
	}
	t.Logf("slowest refusal %v; %d stalled connections; peak %d MiB under --memory %dMiB; %d ordinary writes, the slowest three in %v",
		slowestRefusal.Round(time.Millisecond), stalls, peak>>10, limitsBudget>>20, writes, slowestTurn.Round(time.Millisecond))
}
