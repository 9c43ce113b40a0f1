package wire_test

import (
	"bytes"
	"encoding/hex"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
)

// The examples of docs/reference/protocol.md, in order.
func documentedMessages() [][]byte {
	return [][]byte{
		message(
			wire.Hello{Version: 1, Token: "s3cret"},
			wire.Batch{Writer: writer, Sequence: 1, AgeMillis: 300, Entries: batchOf(
				wire.Entry{Kind: wire.Raise, Key: "seen", Registers: sketchOf("satori")},
				wire.Entry{Kind: wire.SetBits, Key: "read", Bits: bitmap.Of(10)},
				wire.Entry{Kind: wire.Increment, Key: "seen", Amount: -2},
			)},
			wire.Query{Request: 1, Keys: []string{"seen"}},
		),
		message(
			wire.Welcome{},
			wire.Ack{Writer: writer, Sequence: 1, Refusals: []wire.Refusal{{Entry: 2, Code: wire.CodeWrongType, Message: "hll"}}},
			wire.Count{Request: 1, Value: 1},
		),
		message(wire.Watch{Request: 2, Key: "seen"}, wire.Unwatch{Request: 2}, wire.Ping{}),
		message(
			wire.Retry{Writer: writer, Sequence: 2, AfterMillis: 1000, Code: wire.CodeBusy},
			wire.Pong{},
			wire.Error{Transient: true, Code: wire.CodeBusy, Message: "stopping"},
		),
		message(
			wire.Batch{Writer: writer, Sequence: 1, Entries: batchOf(wire.Entry{Kind: wire.Visit, Key: "/a", Visit: &wire.VisitValue{
				Identity: wire.ByRegister, Register: hll.RegisterOf([]byte("satori")), Referrer: "t.co",
			}})},
			wire.Here{Token: "12345678"},
		),
		message(wire.Follow{Request: 3, Key: "read"}),
		message(
			wire.Update{Request: 3, Answer: true, Change: wire.AppendValue(nil, wire.Value{Bits: bitmap.Of(10)})},
			wire.Update{Request: 3, Change: wire.AppendChange(nil, wire.Value{Bits: bitmap.Of(10)}, wire.Value{Bits: bitmap.Of(10, 12)})},
		),
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestDocumentedExamples(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```hex\n(.*?)```").FindAllStringSubmatch(readFile(t, "../../docs/reference/protocol.md"), -1)
	want := documentedMessages()
	if len(blocks) != len(want) {
		t.Fatalf("the page has %d examples, and this test %d", len(blocks), len(want))
	}
	notDigits := regexp.MustCompile(`#.*|\s`)
	for i, block := range blocks {
		documented, err := hex.DecodeString(notDigits.ReplaceAllString(block[1], ""))
		if err != nil || !bytes.Equal(documented, want[i]) {
			t.Errorf("example %d (%v) is\n% x, want\n% x", i+1, err, documented, want[i])
		}
	}
}

func TestEveryCodeIsDocumented(t *testing.T) {
	t.Parallel()
	page := readFile(t, "../../docs/reference/protocol.md")
	codes := regexp.MustCompile(`Code = "(\w+)"`).FindAllStringSubmatch(readFile(t, "code.go"), -1)
	if len(codes) == 0 {
		t.Fatal("found no codes")
	}
	for _, code := range codes {
		if !strings.Contains(page, "`"+code[1]+"`") {
			t.Errorf("docs/reference/protocol.md lacks %s", code[1])
		}
	}
}
