package wire

import "strings"

const builtInPrefix = "hc:"

// SitePrefix starts every built-in key of a site, stored or virtual. A token needs it for the site's reports.
func SitePrefix(site string) string { return builtInPrefix + site + ":" }

// cutBuiltIn returns the site of a built-in key of some kind, and what follows the kind.
func cutBuiltIn(key, kind string) (site, rest string, ok bool) {
	rest, builtIn := strings.CutPrefix(key, builtInPrefix)
	site, rest, _ = strings.Cut(rest, ":")
	if rest, ok = strings.CutPrefix(rest, kind); !ok || !builtIn {
		return "", "", false
	}
	return site, rest, true
}
