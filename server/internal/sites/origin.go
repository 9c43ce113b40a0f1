package sites

import (
	"net/netip"
	"net/url"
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

func normalizeOrigins(origins []string) ([]string, error) {
	if len(origins) > maxOrigins {
		return nil, fault.New(wire.CodeTooLarge, "origins: a site may have at most %d", maxOrigins)
	}
	normal := make([]string, 0, len(origins))
	for i, given := range origins {
		origin, ok := normalizeOrigin(given)
		if !ok {
			return nil, invalid("origins[%d]: %.80q must look like https://example.com, http://localhost:3000, https://*.example.com or *, with no path", i, given)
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
