package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/internal/alloctest"
	"github.com/headcount/headcount/core/wire"
)

var writer = wire.Writer{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

var everyFrame = []wire.Frame{
	wire.Hello{Version: wire.Version, Site: "blog", Token: "sécret"},
	wire.Batch{Writer: writer, Sequence: math.MaxInt64, Settled: 7, AgeMillis: 300, Entries: bytes.Repeat([]byte{1}, 200)},
	wire.Compressed{Codec: wire.Zstd, Size: wire.MaxMessage, Data: []byte{1, 2}},
	wire.Query{Request: 1, Keys: []string{"a", "\x00\xff"}},
	wire.Watch{Request: 128, Key: strings.Repeat("k", wire.MaxKey)},
	wire.Unwatch{Request: 128},
	wire.Ping{},
	wire.Here{Token: "12345678", URL: "/a"},
	wire.Here{},
	wire.Done{Writer: wire.Writer{1}, Sequence: 300},
	wire.Welcome{},
	wire.Ack{Writer: writer, Sequence: 1, Refusals: []wire.Refusal{{Entry: wire.MaxEntries - 1, Code: wire.CodeWrongType, Message: "no"}}},
	wire.Retry{Writer: writer, Sequence: 2, AfterMillis: 500, Code: wire.CodeBusy},
	wire.Count{Request: 3, Value: math.MinInt64},
	wire.Error{Transient: true, Code: wire.CodeBusy, Message: "later"},
	wire.Pong{},
	wire.Unknown{Type: 0xfe, Payload: []byte{9}},
}

func message(frames ...wire.Frame) (encoded []byte) {
	for _, frame := range frames {
		encoded = wire.Append(encoded, frame)
	}
	return encoded
}

func batchOf(entries ...wire.Entry) (encoded []byte) {
	for _, entry := range entries {
		encoded = wire.AppendEntry(encoded, entry)
	}
	return encoded
}

func sketchOf(elements ...string) *hll.Sketch {
	sketch := new(hll.Sketch)
	for _, element := range elements {
		sketch.AddString(element)
	}
	return sketch
}

func everyEntry() []wire.Entry {
	return []wire.Entry{
		{Kind: wire.Raise, Key: "h", Registers: sketchOf("a", "b", "c")},
		{Kind: wire.SetBits, Key: "b", Bits: bitmap.Of(0, 10, math.MaxUint32)},
		{Kind: wire.ClearBits, Key: "b", Bits: bitmap.Of(11)},
		{Kind: wire.Increment, Key: "c", Amount: math.MinInt64},
		{Kind: wire.Visit, Key: "/", Visit: &wire.VisitValue{Event: "signup"}},
		{Kind: wire.Visit, Key: "/", Visit: &wire.VisitValue{Identity: wire.ByRegister, Register: hll.Register{Index: hll.Registers - 1, Rank: hll.MaxRank}}},
		{Kind: wire.Visit, Key: "/", Visit: &wire.VisitValue{Identity: wire.ByID, ID: writer, Token: [8]byte{1}, Referrer: "a.example"}},
	}
}

func TestFramesRoundTrip(t *testing.T) {
	t.Parallel()
	frames, err := wire.Parse(message(everyFrame...))
	if err != nil || !reflect.DeepEqual(frames, everyFrame) {
		t.Fatalf("got %+v, %v", frames, err)
	}
}

func TestEntriesRoundTrip(t *testing.T) {
	t.Parallel()
	encoded := batchOf(everyEntry()...)
	entries, err := wire.ParseEntries(encoded)
	if err != nil || !bytes.Equal(batchOf(entries...), encoded) {
		t.Fatalf("got %+v, %v", entries, err)
	}
	if entries[0].Registers.Count() != 3 || !entries[1].Bits.Get(math.MaxUint32) || entries[3].Amount != math.MinInt64 {
		t.Fatalf("got %+v", entries)
	}
}

func TestEveryTruncationIsMalformed(t *testing.T) {
	t.Parallel()
	for _, frame := range everyFrame {
		encoded := message(frame)
		for size := range encoded {
			if frames, err := wire.Parse(encoded[:size]); !errors.Is(err, wire.ErrMalformed) || frames != nil {
				t.Errorf("%T cut to %d bytes: %v, %v", frame, size, frames, err)
			}
		}
	}
	for _, entry := range everyEntry() {
		encoded := batchOf(entry)
		for size := 1; size < len(encoded); size++ {
			if entries, err := wire.ParseEntries(encoded[:size]); !errors.Is(err, wire.ErrMalformed) || entries != nil {
				t.Errorf("kind %d cut to %d bytes: %v, %v", entry.Kind, size, entries, err)
			}
		}
	}
}

func TestEachLimitIsExact(t *testing.T) {
	t.Parallel()
	parse := func(frames ...wire.Frame) error {
		_, err := wire.Parse(message(frames...))
		return err
	}
	parseEntries := func(count int, key string) error {
		_, err := wire.ParseEntries(bytes.Repeat(batchOf(wire.Entry{Kind: wire.Increment, Key: key}), count))
		return err
	}
	for _, c := range []struct {
		name  string
		limit int
		try   func(n int) error
	}{
		{"message", wire.MaxMessage, func(n int) error { return parse(wire.Unknown{Type: 0x7f, Payload: make([]byte, n-4)}) }},
		{"decompressed", wire.MaxMessage, func(n int) error { return parse(wire.Compressed{Size: n}) }},
		{"frames", wire.MaxFrames, func(n int) error { return parse(slices.Repeat([]wire.Frame{wire.Ping{}}, n)...) }},
		{"union", wire.MaxUnion, func(n int) error { return parse(wire.Query{Request: 1, Keys: make([]string, n)}) }},
		{"watched key", wire.MaxKey, func(n int) error { return parse(wire.Watch{Request: 1, Key: strings.Repeat("k", n)}) }},
		{"token", 4096, func(n int) error { return parse(wire.Hello{Version: wire.Version, Token: strings.Repeat("t", n)}) }},
		{"refusals", wire.MaxEntries, func(n int) error { return parse(wire.Ack{Sequence: 1, Refusals: make([]wire.Refusal, n)}) }},
		{"entries", wire.MaxEntries, func(n int) error { return parseEntries(n, "k") }},
		{"entry key", wire.MaxKey, func(n int) error { return parseEntries(1, strings.Repeat("k", n)) }},
	} {
		if at, past := c.try(c.limit), c.try(c.limit+1); at != nil || !errors.Is(past, wire.ErrTooLarge) {
			t.Errorf("%s: %v at the limit, %v past it", c.name, at, past)
		}
	}
}

func TestMalformedFrames(t *testing.T) {
	t.Parallel()
	for name, frame := range map[string]wire.Frame{
		"sequence 0":                wire.Batch{},
		"settled at its own number": wire.Batch{Sequence: 3, Settled: 3},
		"a number of 2⁶³":           wire.Batch{Sequence: 1 << 63},
		"request 0":                 wire.Watch{Key: "k"},
		"a query of no keys":        wire.Query{Request: 1},
		"bytes after a ping":        wire.Unknown{Type: 0x07, Payload: []byte{0}},
		"an endless varint":         wire.Unknown{Type: 0x06, Payload: bytes.Repeat([]byte{0xff}, binary.MaxVarintLen64+1)},
	} {
		if frames, err := wire.Parse(message(wire.Ping{}, frame)); !errors.Is(err, wire.ErrMalformed) || frames != nil {
			t.Errorf("%s: %v, %v", name, frames, err)
		}
	}
}

func TestMalformedValues(t *testing.T) {
	t.Parallel()
	for _, kind := range []wire.Kind{wire.Raise, wire.SetBits, wire.ClearBits, wire.Increment} {
		encoded := append(batchOf(everyEntry()...), byte(kind), 1, 'k', 2, 0xff, 0xff)
		if entries, err := wire.ParseEntries(encoded); !errors.Is(err, wire.ErrMalformed) || entries != nil {
			t.Errorf("kind %d: %v, %v", kind, entries, err)
		}
	}
}

func TestLaterVersionsStillParse(t *testing.T) {
	t.Parallel()
	frames, err := wire.Parse(message(
		wire.Unknown{Type: 0x01, Payload: []byte{2, 0xff, 0xff}},
		wire.Unknown{Type: 0x84, Payload: []byte{1, 10, 0xff}},
	))
	if want := []wire.Frame{wire.Hello{Version: 2}, wire.Count{Request: 1, Value: 5}}; err != nil || !reflect.DeepEqual(frames, want) {
		t.Errorf("got %+v, %v", frames, err)
	}
	entries, err := wire.ParseEntries([]byte{99, 1, 'k', 1, 0xff})
	if want := []wire.Entry{{Kind: 99, Key: "k"}}; err != nil || !reflect.DeepEqual(entries, want) {
		t.Errorf("got %+v, %v", entries, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, frame := range everyFrame {
		f.Add(message(frame))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		alloctest.Check(t, data, func() { _, _ = wire.Parse(data) })
		frames, err := wire.Parse(data)
		if err != nil {
			return
		}
		if again, err := wire.Parse(message(frames...)); err != nil || !reflect.DeepEqual(again, frames) {
			t.Fatalf("%+v came back as %+v, %v", frames, again, err)
		}
	})
}

func FuzzParseEntries(f *testing.F) {
	for _, entry := range everyEntry() {
		f.Add(batchOf(entry))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		alloctest.Check(t, data, func() { _, _ = wire.ParseEntries(data) })
		entries, err := wire.ParseEntries(data)
		if err != nil {
			return
		}
		encoded := batchOf(entries...)
		if again, err := wire.ParseEntries(encoded); err != nil || !bytes.Equal(batchOf(again...), encoded) {
			t.Fatalf("%+v came back as %+v, %v", entries, again, err)
		}
	})
}
