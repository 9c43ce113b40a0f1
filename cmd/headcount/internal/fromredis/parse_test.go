package fromredis

import (
	"bytes"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/hll"
)

func TestOnlyCanonicalIntegersAreCounters(t *testing.T) {
	t.Parallel()
	for want, texts := range map[string][]string{
		typeCounter: {"7", "0", "-1", "9223372036854775807", "-9223372036854775808"},
		typeBitmap:  {"", "07", "+7", "-0", " 7", "7\n", "1.5", "9223372036854775808", "HYL"},
	} {
		for _, text := range texts {
			if e, ok := classify([]byte(text)); !ok || e.Type != want {
				t.Errorf("%q is %q, %v; want %s", text, e.Type, ok, want)
			}
		}
	}
}

func FuzzClassify(f *testing.F) {
	var sketch hll.Sketch
	sketch.AddString("a")
	for _, seed := range []string{"", "-12", "012", "HYLL", string(sketch.AppendRedis(nil))} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, head []byte) {
		e, ok := classify(head)
		original, err := hll.ParseRedis(head)
		switch {
		case err == nil:
			sent, err := hll.ParseDelta(e.Data)
			if err != nil || e.Type != typeHLL || !bytes.Equal(sent.AppendRedis(nil), original.AppendRedis(nil)) {
				t.Fatalf("an HLL became %+v: %v", e, err)
			}
		case ok == bytes.HasPrefix(head, []byte("HYLL")):
			t.Fatalf("ok is %v", ok)
		case e.Type == typeCounter && strconv.FormatInt(e.Value, 10) != string(head):
			t.Fatalf("became the counter %d", e.Value)
		}
	})
}

// FuzzParseURL puts any text in a password, escaped and not.
func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"", "/", "#", "?", "%", "@", " ", ":", "?db=", "@x/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		password := "4711" + middle + "secret"
		options, err := parseURL("rediss://" + url.UserPassword("user", password).String() + "@localhost:1/3")
		if err != nil || options.Password != password || options.DB != 3 || options.TLSConfig == nil {
			t.Fatalf("escaped: %+v, %v", options, err)
		}
		options, err = parseURL("redis://user:" + password + "@localhost:1")
		if err == nil && (options.Addr != "localhost:1" || !strings.HasSuffix(options.Password, "secret")) || err != nil && !errors.Is(err, errURL) {
			t.Fatalf("bare: %+v, %v", options, err)
		}
	})
}
