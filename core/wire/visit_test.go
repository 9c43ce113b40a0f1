package wire_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
)

func TestMalformedVisits(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{
		"empty":            "",
		"unknown identity": "\x03\x00\x00",
		"rank 0":           "\x01\x00\x00\x00\x00\x00",
		"short id":         "\x02abc\x00\x00",
		"no event":         "\x00\x00",
		"bytes left over":  "\x00\x00\x00\x00",
	} {
		entry := append([]byte{byte(wire.Visit), 1, '/', byte(len(value))}, value...)
		if _, err := wire.ParseEntries(entry); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := wire.Parse(message(wire.Here{Token: "short", URL: "/"})); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("a short token: got %v", err)
	}
}

func FuzzParseFigureKey(f *testing.F) {
	f.Add("hc:blog:figure:page-views:/a:b")
	f.Add("hc:blog:figure:online")
	f.Add("hc:blog:pv:all:figure:online")
	f.Fuzz(func(t *testing.T, key string) {
		site, figure, url, ok := wire.ParseFigureKey(key)
		if again := wire.FigureKey(site, figure, url); ok && !strings.HasPrefix(key+":", again) {
			t.Fatalf("%q came back as %q", key, again)
		}
	})
}
