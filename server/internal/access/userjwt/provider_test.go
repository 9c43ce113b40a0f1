package userjwt

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newECKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func listed(id string, key crypto.Signer) jose.JSONWebKey {
	return jose.JSONWebKey{KeyID: id, Key: key.Public()}
}

// provider is an identity provider on loopback, with a site that names it and a verifier whose clock can jump.
type provider struct {
	*Verifier
	t                *testing.T
	site             *sites.Site
	handler          atomic.Pointer[http.HandlerFunc]
	fetches, skipped atomic.Int64
}

func newProvider(t *testing.T, keys ...any) *provider {
	t.Parallel()
	p := &provider{Verifier: NewVerifier(nil), t: t}
	p.keySets.now = func() time.Time { return time.Now().Add(time.Duration(p.skipped.Load())) }
	p.publish(keys...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.fetches.Add(1)
		(*p.handler.Load())(w, r)
	}))
	t.Cleanup(server.Close)
	p.site = &sites.Site{ID: "blog", IdentityProvider: sites.IdentityProvider{JWKSURL: server.URL, Issuer: "https://id.example/", Audience: "api"}}
	return p
}

func (p *provider) serve(handler http.HandlerFunc) { p.handler.Store(&handler) }
func (p *provider) skip(d time.Duration)           { p.skipped.Add(int64(d)) }

func answering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func (p *provider) publish(keys ...any) {
	p.serve(answering(string(must(json.Marshal(map[string]any{"keys": keys})))))
}

func issue(algorithm, id string, key any, claims jwt.MapClaims) string {
	all := jwt.MapClaims{"iss": "https://id.example/", "aud": "api", "sub": "auth0|ann", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	token := jwt.NewWithClaims(jwt.GetSigningMethod(algorithm), all)
	if id != "" {
		token.Header["kid"] = id
	}
	return must(token.SignedString(key))
}

func (p *provider) accepts(token string) *Claims {
	p.t.Helper()
	claims, err := p.Verify(p.t.Context(), p.site, token)
	if err != nil || claims.User != "auth0|ann" {
		p.t.Fatal(claims, err)
	}
	return claims
}

func (p *provider) refuses(token string, code wire.Code, mention string) {
	p.t.Helper()
	if _, err := p.Verify(p.t.Context(), p.site, token); err == nil || fault.Of(err).Code != code || !strings.Contains(err.Error(), mention) {
		p.t.Errorf("got %v, want %s about %q", err, code, mention)
	}
}

func (p *provider) expectFetches(want int64) {
	p.t.Helper()
	if got := p.fetches.Load(); got != want {
		p.t.Fatalf("got %d fetches, want %d", got, want)
	}
}

func TestAProvidersJWTs(t *testing.T) {
	rsaKey, weak, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), must(rsa.GenerateKey(rand.Reader, 1024)), newECKey()
	edKey, shared := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), []byte("a secret that the provider has published")
	p := newProvider(t, map[string]string{"kty": "future"}, listed("ec", ecKey), listed("ed", edKey), listed("weak", weak),
		jose.JSONWebKey{KeyID: "rsa", Key: rsaKey.Public(), Algorithm: "RS256", Use: "sig"},
		jose.JSONWebKey{KeyID: "enc", Key: rsaKey.Public(), Use: "enc"},
		jose.JSONWebKey{KeyID: "private", Key: ecKey}, jose.JSONWebKey{KeyID: "oct", Key: shared})
	with := func(claims jwt.MapClaims) string { return issue("ES256", "ec", ecKey, claims) }
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }

	critical := jwt.New(jwt.SigningMethodES256)
	critical.Header["crit"] = []string{"b64"}
	p.refuses(must(critical.SignedString(ecKey)), wire.CodeUnauthorized, "crit")
	p.refuses("a.b.c", wire.CodeUnauthorized, "parsed")
	p.refuses(issue("none", "rsa", jwt.UnsafeAllowNoneSignatureType, nil), wire.CodeUnauthorized, "alg none")
	p.refuses(issue("HS256", "rsa", must(x509.MarshalPKIXPublicKey(rsaKey.Public())), nil), wire.CodeUnauthorized, "alg HS256")
	p.refuses(issue("HS256", "oct", shared, nil), wire.CodeUnauthorized, "alg HS256")
	for _, wrong := range []any{"https://id.example", nil, 7} {
		p.refuses(with(jwt.MapClaims{"iss": wrong}), wire.CodeUnauthorized, "iss")
	}
	for _, wrong := range []any{"blog", []string{"a", "b"}, nil, 7} {
		p.refuses(with(jwt.MapClaims{"aud": wrong}), wire.CodeUnauthorized, "aud")
	}
	p.refuses(with(jwt.MapClaims{"roles": strings.Repeat("x", maxSize)}), wire.CodeTooLarge, "4096")
	p.expectFetches(0)

	p.accepts(issue("RS256", "rsa", rsaKey, jwt.MapClaims{"aud": []string{"https://id.example/userinfo", "api"}, "roles": strings.Repeat("x", 2400)}))
	p.accepts(with(jwt.MapClaims{"exp": in(30 * 24 * time.Hour)}))
	p.accepts(issue("EdDSA", "ed", edKey, nil))
	p.refuses(with(jwt.MapClaims{"exp": in(32 * 24 * time.Hour)}), wire.CodeUnauthorized, "744 hours")
	p.refuses(with(jwt.MapClaims{"exp": in(-time.Second)}), wire.CodeCredentialsExpired, "expired")
	p.refuses(with(jwt.MapClaims{"nbf": in(time.Hour)}), wire.CodeUnauthorized, "nbf")
	p.refuses(with(jwt.MapClaims{"sub": nil}), wire.CodeUnauthorized, "sub")
	p.expectFetches(1)

	for _, token := range []string{
		issue("ES256", "ec", newECKey(), nil), issue("ES256", "rsa", ecKey, nil), issue("RS256", "ec", rsaKey, nil), issue("PS256", "rsa", rsaKey, nil),
		issue("RS256", "weak", weak, nil), issue("RS256", "enc", rsaKey, nil), issue("ES256", "private", ecKey, nil), issue("ES256", "", ecKey, nil),
	} {
		p.skip(fetchInterval)
		p.refuses(token, wire.CodeUnauthorized, "not signed")
	}
}

func TestKeysAreRotated(t *testing.T) {
	old, next := newECKey(), newECKey()
	p := newProvider(t, listed("old", old))
	open := p.accepts(issue("ES256", "", old, nil))
	p.publish(listed("old", old), listed("next", next))
	p.refuses(issue("ES256", "next", next, nil), wire.CodeBusy, "try again")
	p.skip(fetchInterval)
	renewed := p.accepts(issue("ES256", "next", next, nil))
	if err := p.Confirm(t.Context(), p.site, open); err != nil {
		t.Fatal(err)
	}

	p.publish(listed("next", next))
	p.skip(refreshAge + time.Second)
	testbed.Eventually(t, "the old key to be withdrawn", func() bool {
		err := p.Confirm(t.Context(), p.site, open)
		return err != nil && fault.Of(err).Code == wire.CodeCredentialsExpired
	})
	if err := p.Confirm(t.Context(), p.site, renewed); err != nil {
		t.Fatal(err)
	}
	p.expectFetches(3)
	p.skip(fetchInterval)
	p.refuses(issue("ES256", "old", old, nil), wire.CodeUnauthorized, "not signed")
}

func TestUnknownKeyIDsShareOneFetch(t *testing.T) {
	key := newECKey()
	p := newProvider(t, listed("key", key))
	var callers sync.WaitGroup
	for i := range 100 {
		callers.Go(func() {
			if _, err := p.Verify(t.Context(), p.site, issue("ES256", fmt.Sprint(i), key, nil)); err == nil {
				t.Error("an unknown key id was accepted")
			}
		})
	}
	callers.Wait()
	p.accepts(issue("ES256", "key", key, nil))
	p.expectFetches(1)
}

func TestCachedKeysOutlastAnOutage(t *testing.T) {
	key := newECKey()
	p := newProvider(t, listed("key", key))
	token, release := issue("ES256", "key", key, nil), make(chan struct{})
	open := p.accepts(token)
	p.serve(func(w http.ResponseWriter, _ *http.Request) {
		<-release
		w.WriteHeader(http.StatusBadGateway)
	})
	p.skip(refreshAge + time.Second)
	p.accepts(token)
	close(release)
	p.refuses(issue("ES256", "other", key, nil), wire.CodeBusy, "status 502")
	p.accepts(token)
	p.expectFetches(2)

	p.skip(maxKeyAge)
	p.refuses(token, wire.CodeBusy, "status 502")
	if err := p.Confirm(t.Context(), p.site, open); err != nil {
		t.Error("an outage ended an open connection:", err)
	}
	p.publish(listed("key", key))
	p.skip(fetchInterval)
	p.accepts(token)
}

func TestAProviderThatMisbehavesIsATransientError(t *testing.T) {
	p := newProvider(t)
	token := issue("ES256", "key", newECKey(), nil)
	for mention, handler := range map[string]http.HandlerFunc{
		"status 302":             http.RedirectHandler("/elsewhere", http.StatusFound).ServeHTTP,
		"not a JSON Web Key Set": answering(`{"jwks_uri":"/keys"}`),
		"over 262144 bytes":      answering(`{"keys":[]}` + strings.Repeat(" ", maxKeySetSize)),
		"over 100 keys":          answering(`{"keys":[{}` + strings.Repeat(",{}", maxKeys) + `]}`),
	} {
		p.serve(handler)
		p.skip(fetchInterval)
		p.refuses(token, wire.CodeBusy, mention)
		p.refuses(token, wire.CodeBusy, mention)
	}
	p.expectFetches(4)

	slow := p.site.IdentityProvider.JWKSURL
	untrusted := httptest.NewUnstartedServer(answering(`{"keys":[]}`))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	p.site.IdentityProvider.JWKSURL = untrusted.URL
	p.refuses(token, wire.CodeBusy, "certificate")
	untrusted.Close()
	p.skip(fetchInterval)
	p.refuses(token, wire.CodeBusy, "cannot be reached")

	p.site.IdentityProvider.JWKSURL, p.keySets.timeout = slow, 100*time.Millisecond
	p.serve(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	p.refuses(token, wire.CodeBusy, "in time")
}
