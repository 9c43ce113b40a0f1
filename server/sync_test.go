package server_test

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"slices"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

// compress streams its input, so a zstd frame declares a window and no size.
func compress(t testing.TB, codec wire.Codec, plain []byte) wire.Compressed {
	var packed bytes.Buffer
	var writer interface {
		io.WriteCloser
		Flush() error
	}
	var err error
	if codec == wire.Zstd {
		writer, err = zstd.NewWriter(&packed)
	} else {
		writer, err = flate.NewWriter(&packed, flate.BestSpeed)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := writer.Write(plain); err != nil || writer.Flush() != nil || writer.Close() != nil {
		t.Fatal("cannot compress", err)
	}
	return wire.Compressed{Codec: codec, Size: len(plain), Data: packed.Bytes()}
}

func query(request uint64, keys ...string) wire.Query {
	return wire.Query{Request: request, Keys: keys}
}

func TestFramesAreHandledInOrder(t *testing.T) {
	t.Parallel()
	c := start(t, server.Config{}).dial(nil)
	c.send(adminHi, query(1, "n"),
		batch(1, 1, add("a", "x", "y"), set("b", 1, 2, 3), increment("n", -4)),
		compress(t, wire.Zstd, message(batch(1, 2, unset("b", 2)), batch(1, 3, add("c", "y", "z")))),
		compress(t, wire.Deflate, message(batch(1, 4, increment("n", 1)))),
		query(2, "n"), query(3, "b"), query(4, "a", "c"), wire.Ping{}, query(5, "a", "b"), query(6, ""))
	c.expect(wire.Welcome{}, wire.Count{Request: 1})
	for sequence := range uint64(4) {
		c.expect(wire.Ack{Writer: wire.Writer{1}, Sequence: sequence + 1})
	}
	c.expect(wire.Count{Request: 2, Value: -3}, wire.Count{Request: 3, Value: 2}, wire.Count{Request: 4, Value: 3}, wire.Pong{})
	c.expectError(5, wire.CodeWrongType)
	c.expectError(6, wire.CodeInvalidKey)
}

func TestARetryByEitherDoorAppliesOnce(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	c := s.connect(nil, adminHi)
	mixed := batch(1, 1, wire.Entry{Kind: 99, Key: "k"}, increment("n", 1), add("n", "x"), add("", "x"))
	for range 2 {
		c.send(mixed)
		c.expectAck("0:unsupported", "2:wrong_type", "3:invalid_key")
	}
	status, frames := s.post(nil, message(adminHi, mixed, wire.Watch{Request: 1, Key: "n"}))
	if status != http.StatusOK || len(frames) != 3 || frames[0] != (wire.Welcome{}) || frames[2] != (wire.Count{Request: 1, Value: 1}) {
		t.Fatal(status, frames)
	}
}

func TestEarlyAndOldBatches(t *testing.T) {
	t.Parallel()
	c := start(t, server.Config{}).connect(nil, adminHi)
	c.send(batch(1, 2, unset("b", 1)))
	if retry, ok := c.next().(wire.Retry); !ok || retry.Code != wire.CodeOutOfOrder || retry.Sequence != 2 {
		t.Fatal(retry)
	}
	old := batch(1, 1, set("b", 1), set("b", 2))
	old.AgeMillis = wire.MaxAgeMillis + 1
	c.send(old, batch(1, 2, unset("b", 1)), query(1, "b"))
	c.expectAck("0:too_old", "1:too_old")
	c.expectAck()
	c.expect(wire.Count{Request: 1})

	ancient := batch(1, 3, set("b", 1))
	ancient.AgeMillis = 1 << 58 // as nanoseconds in 64 bits, this is 0
	c.send(ancient)
	c.expectAck("0:too_old")
}

func TestWatchSeesEveryDoorAndExpiry(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	c := s.connect(nil, adminHi)
	c.send(wire.Watch{Request: 1, Key: "a"}, wire.Watch{Request: 2, Key: "a"}, wire.Unwatch{Request: 2})
	c.expect(wire.Count{Request: 1}, wire.Count{Request: 2})
	s.expect(asAdmin, "POST /v1/pfadd", `{"key":"a","elements":[1,2]}`, `{}`)
	c.expect(wire.Count{Request: 1, Value: 2})
	s.expect(asAdmin, "POST /v1/expire", `{"key":"a","seconds":1}`, `{}`)
	c.expect(wire.Count{Request: 1})

	for request := uint64(2); request <= wire.MaxWatches+1; request++ {
		c.send(wire.Watch{Request: request, Key: "a"})
		if request <= wire.MaxWatches {
			c.expect(wire.Count{Request: request})
		}
	}
	c.expectError(wire.MaxWatches+1, wire.CodeTooLarge)
}

func TestABadMessageFailsWholeAndByName(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	good := message(batch(1, 1, add("k", "x")))
	resized := func(frame wire.Compressed, size int) []byte {
		frame.Size = size
		return message(frame)
	}
	large := message(wire.Batch{Sequence: 1, Entries: slices.Concat([]byte{99, 1, 'k', 0x80, 0x80, 0x28}, make([]byte, 0x28<<14))})
	type badMessage struct {
		rest []byte
		code wire.Code
	}
	cases := map[string]badMessage{
		"truncated":       {good[:len(good)-1], wire.CodeMalformed},
		"bad entry":       {message(wire.Batch{Sequence: 1, Entries: []byte{byte(wire.SetBits), 1, 'k', 1, 0}}), wire.CodeMalformed},
		"unknown frame":   {message(wire.Unknown{Type: 0x70}), wire.CodeUnsupported},
		"server's frame":  {message(wire.Pong{}), wire.CodeMalformed},
		"second hello":    {message(adminHi), wire.CodeMalformed},
		"too many frames": {bytes.Repeat(message(wire.Ping{}), wire.MaxFrames), wire.CodeTooLarge},
		"oversized":       {make([]byte, wire.MaxMessage), wire.CodeTooLarge},
		"unknown codec":   {message(wire.Compressed{Codec: 9}), wire.CodeUnsupported},
	}
	for name, codec := range map[string]wire.Codec{"zstd": wire.Zstd, "deflate": wire.Deflate} {
		packed := compress(t, codec, good)
		cut, padded := packed, packed
		cut.Data, padded.Data = packed.Data[:len(packed.Data)-3], append(slices.Clone(packed.Data), 1)
		cases[name+" over-inflates"] = badMessage{resized(compress(t, codec, make([]byte, 32<<20)), wire.MaxMessage), wire.CodeTooLarge}
		cases[name+" is longer"] = badMessage{resized(packed, packed.Size-1), wire.CodeTooLarge}
		cases[name+" is shorter"] = badMessage{resized(packed, packed.Size+1), wire.CodeMalformed}
		cases[name+" is cut"] = badMessage{message(cut), wire.CodeMalformed}
		cases[name+" goes on"] = badMessage{message(padded), wire.CodeMalformed}
		cases[name+" is nested"] = badMessage{message(compress(t, codec, message(packed))), wire.CodeMalformed}
		cases[name+" adds up"] = badMessage{bytes.Repeat(message(compress(t, codec, large)), 2), wire.CodeTooLarge}
	}
	for name, bad := range cases {
		t.Run(name, func(t *testing.T) {
			s := &running{t: t, url: s.url}
			c := s.connect(nil, adminHi)
			c.write(websocket.BinaryMessage, slices.Concat(good, bad.rest))
			c.expectFailure(bad.code)
			status, frames := s.post(nil, slices.Concat(message(adminHi), good, bad.rest))
			if failure, ok := frames[0].(wire.Error); !ok || failure.Code != bad.code || status/100 != 4 {
				t.Fatal(status, frames)
			}
		})
	}
	for kind, data := range map[int][]byte{websocket.TextMessage: []byte("hello"), websocket.BinaryMessage: nil} {
		c := s.connect(nil, adminHi)
		c.write(kind, data)
		c.expectFailure(wire.CodeMalformed)
	}
	s.expect(asAdmin, "GET /v1/keys", "", `{"keys":[]}`)
	if _, frames := s.post(nil, slices.Concat(message(adminHi), good)); !reflect.DeepEqual(frames[1], wire.Ack{Writer: wire.Writer{1}, Sequence: 1}) {
		t.Fatal(frames)
	}
	s.expect(asAdmin, "GET /v1/pfcount?key=k", "", `{"count":1}`)
}

func TestABadHelloIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	for _, c := range []struct {
		header http.Header
		first  wire.Frame
		code   wire.Code
		status int
	}{
		{asPage, wire.Ping{}, wire.CodeMalformed, 400},
		{asPage, wire.Hello{Version: 2}, wire.CodeUnsupported, 400},
		{asPage, wire.Hello{Version: 1, Token: string(make([]byte, 9000))}, wire.CodeTooLarge, 413},
		{asPage, wire.Hello{Version: 1}, wire.CodeUnauthorized, 401},
		{asPage, wire.Hello{Version: 1, Site: "blog", Token: "wrong"}, wire.CodeUnauthorized, 401},
		{asPage, wire.Hello{Version: 1, Site: "other"}, wire.CodeUnknownSite, 404},
		{nil, pageHi, wire.CodeOriginNotAllowed, 403},
		{http.Header{"Origin": {blogOrigin + ".evil.example"}}, pageHi, wire.CodeOriginNotAllowed, 403},
	} {
		socket := s.dial(c.header)
		socket.send(c.first)
		socket.expectFailure(c.code)
		_ = socket.conn.Close()
		if status, frames := s.post(c.header, message(c.first)); status != c.status || frames[0].(wire.Error).Code != c.code {
			t.Errorf("POST of %.60v: %d %v", c.first, status, frames)
		}
	}
	s.expectError(http.Header{"Sec-Websocket-Protocol": {"headcount.v2"}}, "GET /v1/sync", "", 400, wire.CodeUnsupported, wire.Subprotocol)
}
