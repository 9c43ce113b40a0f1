package fromlog

import (
	"net/http"
	"path"
	"strings"
)

// The kinds of request that are not page views. The server tells which are from bots.
const (
	otherMethods Cause = "not GET"
	redirects    Cause = "redirects"
	failures     Cause = "errors"
	assets       Cause = "assets"
	bots         Cause = "bots"
)

// assetExtensions are of what a page loads or a program polls. Downloads, such as PDFs, are pages.
var assetExtensions = func() map[string]bool {
	set := map[string]bool{}
	for extension := range strings.FieldsSeq(`.css .js .mjs .map .wasm .json .webmanifest .xml .rss .atom
		.png .jpg .jpeg .gif .webp .avif .svg .ico .bmp .woff .woff2 .ttf .otf .eot
		.mp3 .mp4 .m4a .m4s .m3u8 .ogg .wav .webm .vtt .swf`) {
		set[extension] = true
	}
	return set
}()

// dropCause is empty for a page view.
func (r *request) dropCause() Cause {
	file, _, _ := strings.Cut(r.target, "?")
	switch {
	case r.method != http.MethodGet:
		return otherMethods
	case r.status/100 == 3 && r.status != http.StatusNotModified:
		return redirects
	case r.status < 200 || r.status >= 400:
		return failures
	case assetExtensions[strings.ToLower(path.Ext(file))] || file == "/robots.txt" || strings.HasPrefix(file, "/.well-known/"):
		return assets
	}
	return ""
}
