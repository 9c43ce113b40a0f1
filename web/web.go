// Package web serves the tag, the browser SDK, its WebAssembly module, the dashboard and the demo.
//
// The files are built into dist by "go run ./web/internal/build", compressed ahead of time and
// embedded. A name under /assets/ holds a hash of its content, so it may be cached for good.
package web

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"
)

//go:embed dist
var dist embed.FS

const (
	cacheBriefly = "public, max-age=300"
	// The SDK must load offline, so a browser may use its copy while it asks for a newer one.
	cacheOffline = cacheBriefly + ", stale-while-revalidate=2592000"
	cacheForGood = "public, max-age=31536000, immutable"
	// A page names hashed files, which the next version of the server no longer has.
	cacheChecked = "no-cache"

	pagePolicy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

var mediaTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".mjs":  "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
	".wasm": "application/wasm",
}

// encodings are in order of preference.
var encodings = []struct{ name, suffix string }{{"br", ".br"}, {"gzip", ".gz"}}

type asset struct {
	file         string
	cacheControl string
	digest       func() string
}

type routes map[string]asset

// Handler serves /headcount.js, /headcount.mjs, /headcount.wasm, /dashboard, /demo and the files under /assets/.
func Handler() http.Handler {
	served := routes{
		"/headcount.mjs": newAsset("dist/headcount.mjs", cacheOffline),
		"/headcount.js":  newAsset("dist/headcount.js", cacheBriefly),
		"/demo/blog":     newAsset("dist/demo-blog.html", cacheChecked),
		"/dashboard":     newAsset("dist/dashboard.html", cacheChecked),
		"/demo":          newAsset("dist/demo.html", cacheChecked),
	}
	hashed, _ := fs.Glob(dist, "dist/assets/*") // only a bad pattern fails
	for _, file := range hashed {
		if mediaTypes[path.Ext(file)] == "" {
			continue
		}
		served[strings.TrimPrefix(file, "dist")] = newAsset(file, cacheForGood)
		if path.Ext(file) == ".wasm" {
			served["/headcount.wasm"] = newAsset(file, cacheOffline)
		}
	}
	return served
}

func newAsset(file, cacheControl string) asset {
	return asset{file: file, cacheControl: cacheControl, digest: sync.OnceValue(func() string {
		content, _ := dist.ReadFile(file) // ServeHTTP has opened it
		sum := sha256.Sum256(content)
		return hex.EncodeToString(sum[:12])
	})}
}

func (served routes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, slashed := strings.CutSuffix(r.URL.Path, "/")
	found, ok := served[name]
	isPage := path.Ext(found.file) == ".html"
	if !ok || slashed && !isPage {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "405 method not allowed", http.StatusMethodNotAllowed)
		return
	}
	if slashed {
		// A page's links are relative. So is this, since a proxy may have stripped a prefix.
		header.Set("Location", (&url.URL{Path: "../" + path.Base(name), RawQuery: r.URL.RawQuery}).String())
		w.WriteHeader(http.StatusFound)
		return
	}
	encoding, suffix := chooseEncoding(strings.Join(r.Header.Values("Accept-Encoding"), ","))
	file, err := dist.Open(found.file + suffix)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close() //nolint:errcheck // an embedded file holds nothing to release

	if encoding != "" {
		header.Set("Content-Encoding", encoding)
	}
	header.Add("Vary", "Accept-Encoding")
	header.Set("ETag", `"`+found.digest()+suffix+`"`)
	header.Set("Cache-Control", found.cacheControl)
	header.Set("Content-Type", mediaTypes[path.Ext(found.file)])
	header.Set("X-Content-Type-Options", "nosniff")
	if isPage {
		header.Set("Content-Security-Policy", pagePolicy)
	} else {
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("Cross-Origin-Resource-Policy", "cross-origin")
	}
	http.ServeContent(w, r, "", time.Time{}, file.(io.ReadSeeker))
}

// chooseEncoding returns the best encoding that an Accept-Encoding header names, or none.
func chooseEncoding(accepted string) (name, suffix string) {
	for _, encoding := range encodings {
		for offer := range strings.SplitSeq(strings.ToLower(accepted), ",") {
			offered, weight, _ := strings.Cut(offer, ";")
			if strings.TrimSpace(offered) == encoding.name && !isZeroWeight(weight) {
				return encoding.name, encoding.suffix
			}
		}
	}
	return "", ""
}

func isZeroWeight(parameter string) bool {
	weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameter), "q="), 64)
	return err == nil && weight == 0
}
