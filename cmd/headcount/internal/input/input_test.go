package input

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func collect(into *[]string) func(io.Reader) error {
	return func(text io.Reader) error {
		return Lines(text, func(lines [][]byte) error {
			for _, line := range lines {
				*into = append(*into, string(line))
			}
			return nil
		})
	}
}

func gzipped(t *testing.T, text string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	if _, err := io.WriteString(writer, text); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	return buffer.String()
}

func zstandard(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

func TestEveryFormGivesTheSameLines(t *testing.T) {
	t.Parallel()
	for name, stored := range map[string]string{
		"LF":             "é\n b\n",
		"no last ending": "é\n b",
		"CRLF and BOM":   "\ufeffé\r\n\r\n b\r\n",
		"CR":             "é\r b\r",
		"joined BOMs":    "\ufeffé\n\ufeff b\n\ufeff",
		"UTF-16LE":       "\xff\xfe\xe9\x00\r\x00\n\x00 \x00b\x00",
		"UTF-16BE":       "\xfe\xff\x00\xe9\x00\n\x00 \x00b",
		"joined gzip":    gzipped(t, "\ufeffé\n") + gzipped(t, " b"),
		"joined zstd":    zstandard("é\n") + zstandard(" b"),
		"pzstd":          "\x50\x2a\x4d\x18\x04\x00\x00\x00size" + zstandard("é\n b"),
	} {
		var lines []string
		if err := decode(iotest.OneByteReader(strings.NewReader(stored)), collect(&lines)); err != nil || !slices.Equal(lines, []string{"é", " b"}) {
			t.Errorf("%s: %q, %v", name, lines, err)
		}
	}
}

func TestBytesThatAreNotUTF8StayAsTheyAre(t *testing.T) {
	t.Parallel()
	for _, mark := range []string{"", "\ufeff"} {
		var lines []string
		if err := decode(strings.NewReader(mark+"\xe9\n\xe8"), collect(&lines)); err != nil || !slices.Equal(lines, []string{"\xe9", "\xe8"}) {
			t.Errorf("%q, %v", lines, err)
		}
	}
}

func TestBadInputNamesItsLineAndYieldsNoPartOfIt(t *testing.T) {
	t.Parallel()
	longest, whole := strings.Repeat("x", maxLine), gzipped(t, "a\nb")
	for _, c := range []struct {
		stored, want string
		lines        int
	}{
		{longest + "\r\n\r\n" + longest + "x\n", "line 3 is longer than 1 MiB", 1},
		{longest + "x", "line 1 is longer than 1 MiB", 0},
		{"a\r\nb\x00\n", "line 2 has a NUL byte", 1},
		{whole[:len(whole)-4], "line 2: unexpected EOF", 1},
		{zstandard("a\nb")[:8], "line 1: unexpected EOF", 0},
	} {
		var lines []string
		if err := decode(strings.NewReader(c.stored), collect(&lines)); err == nil || !strings.Contains(err.Error(), c.want) || len(lines) != c.lines {
			t.Errorf("got %d lines and %v, want %d and %q", len(lines), err, c.lines, c.want)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\n\ufeffb\rc\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		var got, want []string
		if err := collect(&got)(iotest.OneByteReader(strings.NewReader(text))); (err != nil) != strings.Contains(text, "\x00") {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		for line := range strings.SplitSeq(strings.ReplaceAll(text, "\r", "\n"), "\n") {
			if line = strings.TrimPrefix(line, "\ufeff"); line != "" {
				want = append(want, line)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
