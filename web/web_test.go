package web_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/evanw/esbuild/pkg/api"

	"github.com/headcount/headcount/web"
)

var handler = web.Handler()

func request(method, path string, header ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, path, nil)
	for ; len(header) > 0; header = header[2:] {
		r.Header.Set(header[0], header[1])
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

func TestHeaders(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]map[string]string{
		"/headcount.mjs":  {"Content-Type": "text/javascript; charset=utf-8", "Cache-Control": "public, max-age=300, stale-while-revalidate=2592000", "Access-Control-Allow-Origin": "*"},
		"/headcount.wasm": {"Content-Type": "application/wasm", "Cache-Control": "public, max-age=300, stale-while-revalidate=2592000", "Cross-Origin-Resource-Policy": "cross-origin"},
		"/demo":           {"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-cache", "Access-Control-Allow-Origin": ""},
	} {
		want["X-Content-Type-Options"], want["Vary"] = "nosniff", "Accept-Encoding"
		header := request("GET", path).Header()
		for name, value := range want {
			if header.Get(name) != value {
				t.Errorf("%s: %s is %q, want %q", path, name, header.Get(name), value)
			}
		}
	}
	if policy := request("GET", "/demo").Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("the demo's policy is %q", policy)
	}
}

func TestEveryNamedAssetIsServedForGood(t *testing.T) {
	t.Parallel()
	text := request("GET", "/demo").Body.String() + request("GET", "/headcount.mjs").Body.String()
	names := regexp.MustCompile(`assets/[\w.-]+`).FindAllString(text, -1)
	if len(names) < 4 {
		t.Fatalf("found only %q", names)
	}
	for _, name := range names {
		if w := request("GET", "/"+name); w.Code != http.StatusOK || w.Header().Get("Cache-Control") != "public, max-age=31536000, immutable" {
			t.Errorf("%s: %d, %v", name, w.Code, w.Header())
		}
	}
}

func TestEncodings(t *testing.T) {
	t.Parallel()
	plain := request("GET", "/headcount.wasm")
	for accepted, want := range map[string]string{
		"gzip, deflate, br, zstd": "br", "GZip": "gzip", "br;q=0, gzip;q=0.5": "gzip", "br; q=0.0": "", "identity": "", "brotli": "",
	} {
		w := request("GET", "/headcount.wasm", "Accept-Encoding", accepted)
		if got := w.Header().Get("Content-Encoding"); got != want {
			t.Fatalf("%q gave %q, want %q", accepted, got, want)
		}
		var body io.Reader = w.Body
		switch want {
		case "br":
			body = brotli.NewReader(body)
		case "gzip":
			body, _ = gzip.NewReader(body)
		}
		if got, err := io.ReadAll(body); err != nil || !bytes.Equal(got, plain.Body.Bytes()) {
			t.Errorf("%q: the body is not the module: %v", accepted, err)
		}
		tag := w.Header().Get("ETag")
		if (tag == plain.Header().Get("ETag")) != (want == "") {
			t.Errorf("%q: each encoding needs its own ETag, got %s", accepted, tag)
		}
		if w := request("GET", "/headcount.wasm", "Accept-Encoding", accepted, "If-None-Match", tag); w.Code != http.StatusNotModified {
			t.Errorf("%q: revalidation gave %d", accepted, w.Code)
		}
	}
}

func TestPageWithSlashRedirects(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{"/demo/": "../demo", "/demo/blog/?a=b": "../blog?a=b", "/dashboard/": "../dashboard"} {
		if w := request("GET", path); w.Code != http.StatusFound || w.Header().Get("Location") != want {
			t.Errorf("%s gave %d to %q, want %q", path, w.Code, w.Header().Get("Location"), want)
		}
	}
}

// Lowering a script changes it only if it has newer syntax.
func TestTagParsesInOldBrowsers(t *testing.T) {
	t.Parallel()
	tag := request("GET", "/headcount.js").Body.String()
	lowered := api.Transform(tag, api.TransformOptions{Target: api.ES2017, Supported: map[string]bool{"dynamic-import": true}})
	if unchanged := api.Transform(tag, api.TransformOptions{}); len(lowered.Code) == 0 || !bytes.Equal(lowered.Code, unchanged.Code) {
		t.Errorf("the tag has syntax newer than ES2017 and import(); errors: %v", lowered.Errors)
	}
}

func TestOtherRequests(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/", "/assets/", "/assets/none.js", "/build.json", "/demo.html", "/headcount.mjs.gz", "/headcount.js/"} {
		if w := request("GET", path); w.Code != http.StatusNotFound {
			t.Errorf("%s gave %d", path, w.Code)
		}
	}
	if w := request("POST", "/demo"); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST gave %d", w.Code)
	}
	if w := request("HEAD", "/headcount.mjs"); w.Code != http.StatusOK || w.Body.Len() > 0 {
		t.Errorf("HEAD gave %d and %d bytes", w.Code, w.Body.Len())
	}
}
