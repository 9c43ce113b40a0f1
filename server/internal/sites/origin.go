package sites

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	anyOrigin = "*"
	// ownOrigin stands for the server itself, under whichever name a request reached it.
	ownOrigin = "self"
)

var (
	defaultPorts = map[string]uint64{"http": 80, "https": 443}
	// Apps and extensions have schemes of their own, so only those near http, and a websocket's, are refused.
	mistypedScheme = regexp.MustCompile(`^([htps]{2,}|ht.{1,2}s|htt.|.ttps?|https?.|h.tps?|wss?)$`)
	// Browsers take host names that strict DNS does not, such as those with underscores.
	browserHosts = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))
)

// Allows reports whether a request with these Origin and Host headers comes from one of the
// site's pages.
func (s *Site) Allows(origin, host string) bool {
	return slices.ContainsFunc(s.Origins, func(allowed string) bool {
		switch allowed {
		case anyOrigin:
			return true
		case ownOrigin:
			_, authority, _ := strings.Cut(origin, "://")
			return authority != "" && strings.EqualFold(authority, host)
		}
		if scheme, domain, wild := strings.Cut(allowed, "*"); wild {
			return len(origin) >= len(allowed) && strings.HasPrefix(origin, scheme) && strings.HasSuffix(origin, domain)
		}
		return origin == allowed
	})
}

// normalizeOrigins does not question the scheme of an origin that is stored already.
func normalizeOrigins(origins, stored []string) ([]string, error) {
	if len(origins) > maxOrigins {
		return nil, fault.New(wire.CodeTooLarge, "origins: a site may have at most %d", maxOrigins)
	}
	normal := make([]string, 0, len(origins))
	for i, given := range origins {
		origin, ok := normalizeOrigin(given)
		if !ok {
			return nil, invalid("origins[%d]: %.80q must look like https://example.com, http://localhost:3000, https://*.example.com or *, with no path", i, given)
		}
		if scheme, _, _ := strings.Cut(origin, "://"); defaultPorts[scheme] == 0 && mistypedScheme.MatchString(scheme) && !slices.Contains(stored, origin) {
			return nil, invalid("origins[%d]: %.80q should start with https:// or http://", i, given)
		}
		if !slices.Contains(normal, origin) {
			normal = append(normal, origin)
		}
	}
	return normal, nil
}

// normalizeOrigin spells an origin as a browser does in its Origin header.
func normalizeOrigin(origin string) (string, bool) {
	if origin == anyOrigin || origin == ownOrigin {
		return origin, true
	}
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Scheme == "" || parsed.User != nil || (parsed.Path != "" && parsed.Path != "/") || strings.ContainsAny(origin, "?#") {
		return "", false
	}
	host, ok := normalizeHost(parsed.Hostname())
	if !ok {
		return "", false
	}
	if parsed.Port() != "" {
		port, err := strconv.ParseUint(parsed.Port(), 10, 16)
		if err != nil || port == 0 {
			return "", false
		}
		if port != defaultPorts[parsed.Scheme] {
			host += ":" + strconv.FormatUint(port, 10)
		}
	}
	return parsed.Scheme + "://" + host, true
}

func normalizeHost(host string) (string, bool) {
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		return "[" + address.String() + "]", address.Zone() == ""
	}
	domain, wild := strings.CutPrefix(host, "*.")
	if !utf8.ValidString(domain) {
		return "", false
	}
	domain, err := browserHosts.ToASCII(domain)
	if err != nil || domain == "" || strings.Trim(domain, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return "", false
	}
	if wild {
		return "*." + domain, true
	}
	return domain, true
}

// OriginRefusal is the error for a request from an origin that the site does not allow.
func (s *Site) OriginRefusal(origin string) error {
	if origin == "" {
		return fault.New(wire.CodeOriginNotAllowed, "site %q needs an Origin header from callers without a token", s.ID)
	}
	return fault.New(wire.CodeOriginNotAllowed, "%.300q is not among the origins of site %q", origin, s.ID)
}

// RefusedOrigin returns the origin in the message of an OriginRefusal. Servers pass on only messages.
func RefusedOrigin(message string) string {
	quoted, _ := strconv.QuotedPrefix(message)
	origin, _ := strconv.Unquote(quoted)
	return origin
}
