package wire

import "strings"

// OwnKey is the virtual key on which bit 0 stands for the signed-in user doing an event.
func OwnKey(site, event string) string { return "hc:" + site + ":me:" + event }

// UserKey is the virtual key on which a backend's bit 0 stands for a user doing an event.
func UserKey(site, event, user string) string { return "hc:" + site + ":user:" + event + ":" + user }

// ParseOwnKey takes apart a key that starts as those of OwnKey do.
func ParseOwnKey(key string) (site, event string, ok bool) { return cutBuiltIn(key, "me:") }

// ParseUserKey takes apart a key that starts as those of UserKey do.
func ParseUserKey(key string) (site, event, user string, ok bool) {
	site, rest, ok := cutBuiltIn(key, "user:")
	event, user, _ = strings.Cut(rest, ":")
	return site, event, user, ok
}

// cutBuiltIn returns the site of a built-in key of some kind, and what follows the kind.
func cutBuiltIn(key, kind string) (site, rest string, ok bool) {
	rest, builtIn := strings.CutPrefix(key, "hc:")
	site, rest, _ = strings.Cut(rest, ":")
	if rest, ok = strings.CutPrefix(rest, kind); !ok || !builtIn {
		return "", "", false
	}
	return site, rest, true
}
