package server_test

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

func TestSketchRoutes(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	s.expect(asAdmin, "POST /v1/pfadd", `{"key":"a","elements":["x",9007199254740993,1.50]}`, `{"changed":true}`)
	s.expect(asAdmin, "POST /v1/pfadd", `{"key":"a","elements":["9007199254740993","1.50"]}`, `{"changed":false}`)
	s.expect(asAdmin, "POST /v1/pfadd", `{"key":"b","elements":[]}`, `{"changed":true,"count":0}`)
	s.expect(asAdmin, "POST /v1/pfadd", `{"key":"b","elements":["x","y"]}`, `{"changed":true}`)
	s.expect(asAdmin, "GET /v1/pfcount?key=a&key=b&key=missing", "", `{"count":4}`)
	s.expect(asAdmin, "POST /v1/pfmerge", `{"key":"b","sources":["a"]}`, `{"count":4}`)
	s.expect(asAdmin, "POST /v1/pfmerge", `{"key":"b","sources":[]}`, `{"count":4}`)

	for format, parse := range map[string]func([]byte) (*hll.Sketch, error){"delta": hll.ParseDelta, "redis": hll.ParseRedis} {
		answer := s.do(asAdmin, "GET /v1/sketch?key=a&key=b&format="+format, "")
		if sketch, err := parse(answer.body); err != nil || sketch.Count() != 4 {
			t.Fatalf("%s: %q, %v", format, answer.body, err)
		}
		s.expect(asAdmin, "POST /v1/sketch?key="+format+"&format="+format, string(answer.body), `{"changed":true,"count":4}`)
	}
	if got := s.do(asAdmin, "GET /v1/sketch?key=a", "").header.Get("Content-Type"); got != "application/vnd.headcount.sketch.v1" {
		t.Fatal(got)
	}
}

func TestBitmapRoutes(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	highest := uint32(math.MaxUint32)
	if s.overEngine {
		highest = 1 << 26 // there the highest offset takes 512 MiB
	}
	offset := fmt.Sprint(highest)
	for _, step := range [][2]string{{"1", "0"}, {"1", "1"}, {"0", "1"}, {"0", "0"}, {"1", "0"}} {
		s.expect(asAdmin, "POST /v1/setbit", `{"key":"b","offset":`+offset+`,"value":`+step[0]+`}`, `{"previous":`+step[1]+`}`)
		s.expect(asAdmin, "GET /v1/getbit?key=b&offset="+offset, "", `{"value":`+step[0]+`}`)
	}
	s.expect(asAdmin, "POST /v1/bitmap?key=b", string(bitmap.Of(1, 2).AppendPortable(nil)), `{"count":3}`)
	s.expect(asAdmin, "GET /v1/bitcount?key=b", "", `{"count":3}`)
	s.expect(asAdmin, "GET /v1/bitcount?key=missing", "", `{"count":0}`)
	bits, err := bitmap.ParsePortable(s.do(asAdmin, "GET /v1/bitmap?key=b", "").body)
	if err != nil || !slices.Equal(slices.Collect(bits.All()), []uint32{1, 2, highest}) {
		t.Fatal(bits, err)
	}
}

func TestABitmapOfManyChunksComesBackByteForByte(t *testing.T) {
	t.Parallel()
	s, bits := start(t, server.Config{}), bitmap.Of(1, 1<<24)
	bits.SetRange(1<<18-1000, 1<<19+1000)
	for id := uint32(1 << 20); id < 2<<20; id += 2 + id>>16%32 {
		bits.Set(id)
	}
	s.expect(asAdmin, "POST /v1/bitmap?key=b", string(bits.AppendPortable(nil)), `{}`)
	for key, want := range map[string]*bitmap.Bitmap{"b": bits, "missing": {}} {
		got := s.do(asAdmin, "GET /v1/bitmap?key="+key, "")
		if string(got.body) != string(want.AppendPortable(nil)) || got.header.Get("Content-Type") != "application/vnd.headcount.bitmap.v1" {
			t.Errorf("%s: %d bytes with %v, want %d", key, len(got.body), got.header, want.PortableSize())
		}
	}
}

func TestKeyRoutes(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	s.post(nil, message(adminHi, batch(1, 1, add("p:a", "x"), set("p:\xfe", 1), increment("p:\xff", -5), add("q", "x"))))

	var types []any
	for after := any(""); after != nil; {
		page := s.expect(asAdmin, "GET /v1/keys?prefix=p:&limit=1&after="+after.(string), "", `{}`)
		types, after = append(types, page["keys"].([]any)[0].(map[string]any)["type"]), page["next"]
	}
	if !slices.Equal(types, []any{"hll", "bitmap", "counter"}) {
		t.Fatal(types)
	}
	s.expect(asAdmin, "GET /v1/key?key="+url.QueryEscape("p:\xff"), "", `{"count":-5,"key_base64":"cDr/","expires_at":null}`)

	s.expect(asAdmin, "POST /v1/expire", `{"key":"q","seconds":3600}`, `{"existed":true}`)
	if s.expect(asAdmin, "GET /v1/key?key=q", "", `{"type":"hll"}`)["expires_at"] == nil {
		t.Fatal("no expiry was set")
	}
	s.expect(asAdmin, "POST /v1/expire", `{"key":"q","seconds":null}`, `{"existed":true}`)
	s.expect(asAdmin, "GET /v1/key?key=q", "", `{"expires_at":null}`)
	s.expect(asAdmin, "DELETE /v1/key?key=q", "", `{"existed":true}`)
	s.expect(asAdmin, "DELETE /v1/key?key=q", "", `{"existed":false}`)
	s.expect(asAdmin, "GET /v1/keys?prefix=q", "", `{"keys":[],"next":null}`)
}

func TestSiteRoutes(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	s.expect(asAdmin, "PUT /v1/sites/blog", "", `{"id":"blog","origins":[],"timezone":"UTC","public_counts":false,"public":[]}`)
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["HTTPS://Blog.Example:443/"],"public":[{"prefix":"blog:q:","type":"hll","budgets":{"bits":5}}]}`, `{}`)
	want := `{"origins":["https://blog.example"],"timezone":"Asia/Tokyo","public_counts":true,"public":[{"prefix":"blog:q:","type":"hll",
		"max_keys":100000,"ttl_seconds":0,"max_offset":16777215,"clearing":false,"budgets":{"registers":1000,"bits":5,"increments":10000,"new_keys":5000}}]}`
	if os.Getenv("HEADCOUNT_TEST_STORE") == "cluster" {
		want = strings.Replace(want, "16777215", "65535", 1)
	}
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"timezone":"Asia/Tokyo","public_counts":true}`, want)
	s.expect(asAdmin, "PUT /v1/sites/blog", string(s.do(asAdmin, "GET /v1/sites/blog", "").body), want)

	for body, mention := range map[string]string{
		`{"origins":["blog.example"]}`:                                       "origins[0]",
		`{"origins":"https://blog.example"}`:                                 "origins",
		`{"timezone":"Mars/Olympus"}`:                                        "timezone",
		`{"timezone":"Local"}`:                                               "timezone",
		`{"id":"other"}`:                                                     "id",
		`{"writer_budget":-2}`:                                               "writer_budget",
		`{"public":[null]}`:                                                  "public[0].prefix",
		`{"public":[{"prefix":"blogs:","type":"hll"}]}`:                      "public[0].prefix",
		`{"public":[{"prefix":"blog:"}]}`:                                    "public[0].type",
		`{"public":[{"prefix":"blog:","type":"hll","ttl":1}]}`:               "ttl",
		`{"public":[{"prefix":"blog:","type":"hll","max_offset":-1}]}`:       "max_offset",
		`{"public":[{"prefix":"blog:","type":"hll","budgets":{"bits":-2}}]}`: "budgets.bits",
		`{"public":[{"prefix":"blog:a:b","type":"hll"},{"prefix":"blog:a:","type":"bitmap"}]}`: "overlaps",
	} {
		s.expectError(asAdmin, "PUT /v1/sites/blog", body, http.StatusBadRequest, wire.CodeMalformed, mention)
	}
	s.expect(asAdmin, "GET /v1/sites/blog", "", want)
	for _, id := range []string{"hc", "a:b", "Blog", strings.Repeat("a", 65)} {
		s.expectError(asAdmin, "PUT /v1/sites/"+id, "{}", http.StatusBadRequest, wire.CodeMalformed, "site id")
	}
	if all := s.expect(asAdmin, "GET /v1/sites", "", `{}`)["sites"].([]any); len(all) != 1 {
		t.Fatal(all)
	}
	s.expect(asAdmin, "DELETE /v1/sites/blog", "", `{"existed":true}`)
	s.expectError(asAdmin, "GET /v1/sites/blog", "", http.StatusNotFound, wire.CodeUnknownSite, "blog")
	s.expectError(asAdmin, "DELETE /v1/sites/blog", "", http.StatusNotFound, wire.CodeUnknownSite, "blog")
}

func TestBadRequestsAreNamedAndChangeNothing(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	s.post(nil, message(adminHi, batch(1, 1, add("h", "x"), set("b", 1))))
	before := string(s.do(asAdmin, "GET /v1/keys", "").body)
	for _, c := range []struct {
		route, body string
		status      int
		code        wire.Code
		mention     string
	}{
		{"GET /v1/nothing", "", 404, wire.CodeNotFound, "/v1/nothing"},
		{"GET /v1/pfadd", "", 405, wire.CodeUnsupported, "GET"},
		{"GET /v1/sync", "", 400, wire.CodeMalformed, "websocket"},
		{"POST /v1/pfadd", "", 400, wire.CodeMalformed, "object"},
		{"POST /v1/pfadd", `{"key":"h","elements":["y"`, 400, wire.CodeMalformed, ""},
		{"POST /v1/pfadd", `{"key":"h","elements":["y"]}{}`, 400, wire.CodeMalformed, "after"},
		{"POST /v1/pfadd", `{"key":"h","elements":["y",null]}`, 400, wire.CodeMalformed, "elements[1]"},
		{"POST /v1/pfadd", `{"key":"h","elements":"y"}`, 400, wire.CodeMalformed, "elements"},
		{"POST /v1/pfadd", `{"key":"h","element":["y"]}`, 400, wire.CodeMalformed, `"element"`},
		{"POST /v1/pfadd", `{"key":"h"}`, 400, wire.CodeMalformed, "elements"},
		{"POST /v1/pfadd", "{\"key\":\"h\",\"elements\":[\"\xff\"]}", 400, wire.CodeMalformed, "UTF-8"},
		{"POST /v1/pfadd", `{"key":7,"elements":[]}`, 400, wire.CodeMalformed, "key"},
		{"POST /v1/pfadd", `{"elements":["y"]}`, 400, wire.CodeInvalidKey, "key"},
		{"POST /v1/pfadd", `{"key":"` + strings.Repeat("k", 1025) + `","elements":[]}`, 400, wire.CodeInvalidKey, "1024"},
		{"POST /v1/pfadd", `{"key":"b","elements":["y"]}`, 409, wire.CodeWrongType, `"b"`},
		{"POST /v1/pfmerge", `{"key":"new","sources":["h","b"]}`, 409, wire.CodeWrongType, `"b"`},
		{"GET /v1/pfcount", "", 400, wire.CodeMalformed, "key"},
		{"GET /v1/pfcount?key=h&key=%zz", "", 400, wire.CodeMalformed, "query"},
		{"GET /v1/pfcount?key=b", "", 409, wire.CodeWrongType, ""},
		{"GET /v1/pfcount?" + strings.Repeat("key=h&", 1025), "", 413, wire.CodeTooLarge, "1024"},
		{"GET /v1/bitcount?key=h", "", 409, wire.CodeWrongType, ""},
		{"GET /v1/bitcount?key=b&key=h", "", 400, wire.CodeMalformed, "once"},
		{"GET /v1/getbit?key=b&offset=x", "", 400, wire.CodeMalformed, "offset"},
		{"POST /v1/setbit", `{"key":"b","offset":4294967296,"value":1}`, 400, wire.CodeOutOfRange, "offset"},
		{"POST /v1/setbit", `{"key":"b","offset":1,"value":2}`, 400, wire.CodeOutOfRange, "value"},
		{"POST /v1/setbit", `{"key":"b","offset":1}`, 400, wire.CodeMalformed, "value"},
		{"POST /v1/expire", `{"key":"h"}`, 400, wire.CodeMalformed, "seconds"},
		{"POST /v1/expire", `{"key":"h","seconds":0}`, 400, wire.CodeOutOfRange, "seconds"},
		{"POST /v1/sketch?key=h&format=redis", "HYLL", 400, wire.CodeMalformed, "sketch"},
		{"GET /v1/sketch?key=h&format=xml", "", 400, wire.CodeUnsupported, "format"},
		{"POST /v1/bitmap?key=b", "junk", 400, wire.CodeMalformed, "Roaring"},
		{"GET /v1/key?key=missing", "", 404, wire.CodeNotFound, "missing"},
		{"GET /v1/keys?after=abcd", "", 400, wire.CodeMalformed, "after"},
		{"GET /v1/keys?limit=1001", "", 400, wire.CodeOutOfRange, "limit"},
	} {
		s.expectError(asAdmin, c.route, c.body, c.status, c.code, c.mention)
	}
	patient := asAdmin.Clone()
	patient.Set("Expect", "100-continue")
	s.expectError(patient, "POST /v1/pfadd", strings.Repeat(" ", 16<<20+1), 413, wire.CodeTooLarge, "body")
	if after := string(s.do(asAdmin, "GET /v1/keys", "").body); after != before {
		t.Fatalf("keys went from %s to %s", before, after)
	}
	s.expect(nil, "GET /healthz", "", `{"status":"ok"}`)
}

func TestTokenCallersMayComeFromAnyOrigin(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	preflight := s.do(asPage, "OPTIONS /v1/sketch", "")
	if preflight.status != http.StatusNoContent || !strings.Contains(preflight.header.Get("Access-Control-Allow-Headers"), "Authorization") {
		t.Fatal(preflight)
	}
	for _, route := range []string{"OPTIONS /v1/sketch", "GET /v1/sketch", "POST /v1/sync"} {
		if got := s.do(asPage, route, "").header.Get("Access-Control-Allow-Origin"); got != "*" {
			t.Errorf("%s allows the origin %q", route, got)
		}
	}
	s.connect(asPage, adminHi)
}
