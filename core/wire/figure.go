package wire

import "strings"

// Figure names one of a site's counts, which Query and Watch read under a virtual key.
type Figure string

// The figures. Visitors and views are those of all time.
const (
	PageVisitors Figure = "page-visitors"
	PageViews    Figure = "page-views"
	SiteVisitors Figure = "site-visitors"
	SiteViews    Figure = "site-views"
	Online       Figure = "online"
	PageOnline   Figure = "page-online"
	UsersOnline  Figure = "users-online"
)

// OfPage reports whether the figure needs a URL.
func (f Figure) OfPage() bool { return f == PageVisitors || f == PageViews || f == PageOnline }

// Known reports whether this version has the figure.
func (f Figure) Known() bool {
	return f.OfPage() || f == SiteVisitors || f == SiteViews || f == Online || f == UsersOnline
}

// FigureKey returns the key of a figure, cut to MaxKey. Only a page's figures use the URL.
func FigureKey(site string, figure Figure, url string) string {
	key := SitePrefix(site) + "figure:" + string(figure)
	if figure.OfPage() {
		key += ":" + url
	}
	return key[:min(len(key), MaxKey)]
}

// ParseFigureKey takes apart a key that starts as those of figures do. The figure may be unknown.
func ParseFigureKey(key string) (site string, figure Figure, url string, ok bool) {
	site, rest, ok := cutBuiltIn(key, "figure:")
	name, url, _ := strings.Cut(rest, ":")
	return site, Figure(name), url, ok
}
