package resp

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

var testLimits = limits{arguments: maxArguments, bulk: 64 << 20, errorPrefix: "invalid"}

// parseAll feeds a stream to a parser, step bytes at a time, in a buffer that moves at every step.
func parseAll(bounds limits, stream []byte, step int) (commands [][]string, readErr string) {
	p := parser{limits: bounds}
	for start, end := 0, 0; end < len(stream); {
		end = min(end+step, len(stream))
		buffer := bytes.Clone(stream[start:end])
		for unread := buffer; ; {
			arguments, size, err := p.next(unread)
			if err != nil {
				return commands, strings.TrimPrefix(err.Error(), "ERR Protocol error: ")
			} else if size == 0 {
				break
			}
			start, unread = start+size, unread[size:]
			if len(arguments) > 0 {
				words := make([]string, len(arguments))
				for i, argument := range arguments {
					words[i] = string(argument)
				}
				commands = append(commands, words)
			}
		}
		clear(buffer)
	}
	return commands, ""
}

var parserCases = []struct {
	stream  string
	want    [][]string
	failure string
}{
	{stream: "*2\r\n$4\r\nECHO\r\n$0\r\n\r\n*1\r\n$4\r\nPING\r\n", want: [][]string{{"ECHO", ""}, {"PING"}}},
	{stream: "*1\r\n$12\r\n*1\r\n$2\r\n\x00\xff\r\n\r\n", want: [][]string{{"*1\r\n$2\r\n\x00\xff\r\n"}}},
	{stream: "*1\r\n$100\r\n" + strings.Repeat("x", 100) + "\r\n", want: [][]string{{strings.Repeat("x", 100)}}},
	{stream: "*0\r\n*-1\r\n\r\n \t\nPING\n", want: [][]string{{"PING"}}},
	{stream: "  SET  k\tv \r\n*1\r\n$1\r\na\r\n", want: [][]string{{"SET", "k", "v"}, {"a"}}},
	{stream: `a "b c" "" x"\x41\n\"\xZ" 'd\'\n'` + "\n", want: [][]string{{"a", "b c", "", "xA\n\"xZ", `d'\n`}}},
	{stream: "*2\r\n$1\r\na\r\n$1\r\nb\r"},
	{stream: "PING\r\n\"open\r\n", want: [][]string{{"PING"}}, failure: "unbalanced quotes in request"},
	{stream: "'a'b\n", failure: "unbalanced quotes in request"},
	{stream: "*1\r\n+OK\r\n", failure: "expected '$', got '+'"},
	{stream: "*\r\n", failure: "invalid multibulk length"},
	{stream: "*01\r\n", failure: "invalid multibulk length"},
	{stream: "*1048577\r\n", failure: "invalid multibulk length"},
	{stream: "*1\r\n$-1\r\n", failure: "invalid bulk length"},
	{stream: "*1\r\n$67108865\r\n", failure: "invalid bulk length"},
	{stream: "*1\r\n$9223372036854775807\r\n", failure: "invalid bulk length"},
	{stream: "*1\r\n$18446744073709551617\r\n", failure: "invalid bulk length"},
}

func TestParserReadsAStreamHoweverItIsCut(t *testing.T) {
	t.Parallel()
	for _, c := range parserCases {
		for step := 1; step <= len(c.stream); step++ {
			if got, readErr := parseAll(testLimits, []byte(c.stream), step); !reflect.DeepEqual(got, c.want) || readErr != c.failure {
				t.Errorf("%q in steps of %d: %q and %q, want %q and %q", c.stream, step, got, readErr, c.want, c.failure)
			}
		}
	}
}

func TestParserBoundsLinesAndStrangers(t *testing.T) {
	t.Parallel()
	endless := strings.Repeat("1", maxLine+1)
	for stream, want := range map[string]string{
		endless[1:] + "\n":    "",
		endless:               "too big inline request",
		"*" + endless:         "too big mbulk count string",
		"*1\r\n$" + endless:   "too big bulk count string",
		"*10\r\n$16384\r\n":   "",
		"*11\r\n":             "unauthenticated multibulk length",
		"*1\r\n$16385\r\nabc": "unauthenticated bulk length",
	} {
		if _, readErr := parseAll(limitsBeforeAuth, []byte(stream), 5000); readErr != want {
			t.Errorf("%.20q failed with %q, want %q", stream, readErr, want)
		}
	}
}

func TestADeclaredSizeAllocatesNothing(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p, in := parser{limits: testLimits}, readBuffer{pool: new(memoryPool)}
	in.pool.free.Store(1 << 30)
	if _, size, err := p.next([]byte("*1000000\r\n$3\r\nSET\r\n$60000000\r\nabc")); size != 0 || err != nil {
		t.Fatalf("size %d, %v", size, err)
	}
	for range 3 {
		if err := in.prepareRead(p.needed); err != nil {
			t.Fatal(err)
		}
		in.end = len(in.buffer)
	}
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 256<<10 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func FuzzParser(f *testing.F) {
	for i, c := range parserCases {
		f.Add([]byte(c.stream), uint8(i))
	}
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		whole, readErr := parseAll(testLimits, stream, len(stream))
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc > 256<<10+256*uint64(len(stream)) {
			t.Fatalf("parsing %d bytes allocated %d", len(stream), after.TotalAlloc-before.TotalAlloc)
		}
		if cut, cutFailure := parseAll(testLimits, stream, int(step)+1); !reflect.DeepEqual(cut, whole) || cutFailure != readErr {
			t.Fatalf("whole: %q and %q; in steps: %q and %q", whole, readErr, cut, cutFailure)
		}
		var encoded []byte
		for _, words := range whole {
			encoded = fmt.Appendf(encoded, "*%d\r\n", len(words))
			for _, word := range words {
				encoded = fmt.Appendf(encoded, "$%d\r\n%s\r\n", len(word), word)
			}
		}
		if again, readErr := parseAll(testLimits, encoded, len(encoded)); !reflect.DeepEqual(again, whole) || readErr != "" {
			t.Fatalf("%q came back as %q and %q", whole, again, readErr)
		}
	})
}
