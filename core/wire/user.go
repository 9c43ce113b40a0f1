package wire

import "strings"

// OwnKey is the virtual key on which bit 0 stands for the signed-in user doing an event.
func OwnKey(site, event string) string { return SitePrefix(site) + "me:" + event }

// UserKey is the virtual key on which a backend's bit 0 stands for a user doing an event.
func UserKey(site, event, user string) string { return SitePrefix(site) + "user:" + event + ":" + user }

// ParseOwnKey takes apart a key that starts as those of OwnKey do.
func ParseOwnKey(key string) (site, event string, ok bool) { return cutBuiltIn(key, "me:") }

// ParseUserKey takes apart a key that starts as those of UserKey do.
func ParseUserKey(key string) (site, event, user string, ok bool) {
	site, rest, ok := cutBuiltIn(key, "user:")
	event, user, _ = strings.Cut(rest, ":")
	return site, event, user, ok
}
