package sites

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"net/url"
	"strings"
	"unicode"
)

const maxProviderText = 1024

// IdentityProvider signs the JWTs of a site's users, in place of the site's secret. The zero value is none.
type IdentityProvider struct {
	JWKSURL  string `json:"jwks_url"`
	Issuer   string `json:"issuer"`
	Audience string `json:"audience"`
}

// HasIdentityProvider says that the site's secret signs nobody in.
func (s *Site) HasIdentityProvider() bool { return s.IdentityProvider != IdentityProvider{} }

// providerPatch tells null, which removes the provider, from an omitted field, which keeps it.
type providerPatch struct {
	given    bool
	provider *IdentityProvider
}

func (p *providerPatch) UnmarshalJSON(data []byte) error {
	p.given = true
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(&p.provider)
}

func (p providerPatch) applyTo(site *Site) error {
	switch {
	case !p.given:
		return nil
	case p.provider == nil:
		site.IdentityProvider = IdentityProvider{}
		return nil
	}
	site.IdentityProvider = *p.provider
	return p.provider.check()
}

// check insists on an audience, because some providers sign for all their customers with one issuer and key.
func (p IdentityProvider) check() error {
	for _, field := range []struct{ name, text string }{{"jwks_url", p.JWKSURL}, {"issuer", p.Issuer}, {"audience", p.Audience}} {
		if field.text == "" || len(field.text) > maxProviderText || strings.ContainsFunc(field.text, unicode.IsControl) {
			return invalid("identity_provider.%s must be 1 to %d bytes of text", field.name, maxProviderText)
		}
	}
	address, err := url.Parse(p.JWKSURL)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "https" && (address.Scheme != "http" || !isLoopbackHost(address.Hostname())):
		return invalid("identity_provider.jwks_url must be an https address, or an http one on loopback")
	case address.User != nil:
		return invalid("identity_provider.jwks_url may not hold a user name or password, because backends can read it")
	}
	return nil
}

func isLoopbackHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
