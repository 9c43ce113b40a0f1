package httpapi

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/labstack/echo/v4"
	"golang.org/x/text/width"

	"github.com/headcount/headcount/core/wire"
)

const maxBadgeLabel = 100

func (a *API) badge(c siteCall) error {
	path, figure := c.query.first("path"), "site-visitors"
	if path != "" {
		figure = "page-visitors"
	}
	figure = cmp.Or(c.query.first("figure"), figure)
	label := cmp.Or(c.query.first("label"), figure[strings.IndexByte(figure, '-')+1:])
	figures, err := a.Figures.All(c.ctx, c.site, path)
	if err != nil {
		return err
	}
	count, known := figures[wire.Figure(figure)]
	if !known {
		return malformed("figure must be page-visitors, page-views, page-online, site-visitors, site-views, online or users-online")
	} else if utf8.RuneCountInString(label) > maxBadgeLabel {
		return malformed("label may be at most %d characters", maxBadgeLabel)
	}
	header := c.Response().Header()
	header.Set(echo.HeaderContentSecurityPolicy, "default-src 'none'")
	if c.caller.Anonymous() {
		header.Set(echo.HeaderCacheControl, "max-age=60")
	}
	return c.Blob(http.StatusOK, "image/svg+xml; charset=utf-8", drawBadge(label, humanize.Comma(count)))
}

func drawBadge(label, value string) []byte {
	// XML has no way to write most control characters.
	label = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, label)
	left, right := badgeWidth(label), badgeWidth(value)
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="20" role="img"><title>%[2]s: %[3]s</title>`+
		`<rect width="%[1]d" height="20" rx="3" fill="#2563eb"/><path d="M3 0H%[4]dV20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#3f4753"/>`+
		`<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle">`+
		`<text x="%[5]d" y="14">%[2]s</text><text x="%[6]d" y="14">%[3]s</text></g></svg>`,
		left+right, html.EscapeString(label), value, left, left/2, left+right/2)
}

// badgeWidth guesses the pixels that a text needs, with its margins.
func badgeWidth(text string) int {
	pixels := 12
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth || strings.ContainsRune("mwMW@%", r):
			pixels += 11
		case strings.ContainsRune(" ,.:;!'|fijlrtI", r):
			pixels += 4
		case unicode.IsUpper(r):
			pixels += 8
		default:
			pixels += 7
		}
	}
	return pixels
}
