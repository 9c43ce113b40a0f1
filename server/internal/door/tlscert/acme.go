package tlscert

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"
	"golang.org/x/net/idna"
)

// FromACME gets a certificate for each domain at its first handshake, keeps it in the folder cache
// and renews it. Any other name is refused. An empty directory means that of Let's Encrypt.
func FromACME(domains []string, directory, cache string, log *slog.Logger) (*tls.Config, error) {
	for _, domain := range domains {
		// HostWhitelist would drop such a name in silence.
		_, notAddress := netip.ParseAddr(domain)
		if _, err := idna.Lookup.ToASCII(domain); err != nil || notAddress == nil || !strings.Contains(strings.Trim(domain, "."), ".") {
			return nil, fmt.Errorf("an ACME domain must be a name such as stats.example.com, not %q", domain)
		}
	}
	authority := &autocert.Manager{
		Prompt: autocert.AcceptTOS, HostPolicy: autocert.HostWhitelist(domains...),
		Cache: autocert.DirCache(cache), Client: &acme.Client{DirectoryURL: directory},
	}
	var warned atomic.Int64
	config := newConfig(func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := authority.GetCertificate(hello)
		if err != nil && authority.HostPolicy(hello.Context(), hello.ServerName) == nil {
			if minute := time.Now().Unix() / 60; warned.Swap(minute) != minute {
				log.Warn("no certificate from the ACME authority", "domain", hello.ServerName, "cause", err)
			}
		}
		return certificate, err
	})
	config.NextProtos = append(config.NextProtos, acme.ALPNProto)
	return config, nil
}
