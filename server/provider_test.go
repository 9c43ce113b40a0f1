package server_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/headcount/headcount/core/wire"
)

func providerSetting(address, audience string) string {
	return fmt.Sprintf(`{"identity_provider":{"jwks_url":%q,"issuer":"https://id.example/","audience":%q}}`, address, audience)
}

func TestAnIdentityProviderTakesThePlaceOfTheSecret(t *testing.T) {
	t.Parallel()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}})
	}))
	defer provider.Close()
	claims := jwt.MapClaims{"iss": "https://id.example/", "aud": []string{"blog", "api"}, "sub": "auth0|ann", "exp": time.Now().Add(7 * 24 * time.Hour).Unix()}
	issued, _ := jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(key)

	const put, checkIn = "PUT /v1/sites/blog", "POST /v1/sites/blog/checkins"
	s := startBlog(t, "")
	bySecret, before := signed(t, s.secretOf("blog"), nil), s.connectUser("ann")
	s.expectError(holding(issued), checkIn, "", http.StatusUnauthorized, wire.CodeUnauthorized, "HS256")
	setting := providerSetting(provider.URL, "api")
	s.expect(asAdmin, put, setting, setting)
	before.send(wire.Ping{})
	before.expectError(0, wire.CodeCredentialsExpired)
	s.expectError(holding(bySecret), checkIn, "", http.StatusUnauthorized, wire.CodeUnauthorized, "identity provider")
	s.expect(holding(issued), checkIn, "", `{"first":true}`)
	open := s.connect(nil, blogHello(issued))
	s.expect(asAdmin, "GET /v1/sites/blog/users/online?user=auth0%7Cann", "", `{"online":true}`)

	// Other changes leave the provider and its sockets alone, and cached keys need no provider.
	provider.Close()
	s.expect(asAdmin, put, `{"keep_days":9}`, setting)
	s.expect(asAdmin, put, string(s.do(asAdmin, "GET /v1/sites/blog", "").body), setting)
	open.send(wire.Ping{})
	open.expect(wire.Pong{})
	s.expect(holding(issued), checkIn, "", `{"first":false}`)

	s.expect(asAdmin, put, providerSetting(provider.URL+"/moved", "api"), `{}`)
	open.send(wire.Ping{})
	open.expectError(0, wire.CodeCredentialsExpired)
	s.expectError(holding(issued), checkIn, "", http.StatusServiceUnavailable, wire.CodeBusy, "cannot be reached")

	if _, kept := s.expect(asAdmin, put, `{"identity_provider":null}`, `{}`)["identity_provider"]; kept {
		t.Error("null kept the provider")
	}
	s.expect(holding(bySecret), checkIn, "", `{"first":true}`)
}

func TestAnIdentityProviderIsChecked(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	for _, address := range []string{"https://id.example/jwks", "http://localhost:1/jwks", "http://[::1]:1/jwks"} {
		s.expect(asAdmin, "PUT /v1/sites/blog", providerSetting(address, "api"), `{}`)
	}
	for body, mention := range map[string]string{
		providerSetting("http://id.example/jwks", "api"):                        "https",
		providerSetting("http://localhost.example/jwks", "api"):                 "https",
		providerSetting("id.example/jwks", "api"):                               "https",
		providerSetting("https://me:pw@id.example/", "api"):                     "password",
		providerSetting("https://id.example/"+strings.Repeat("x", 1024), "api"): "1024",
		providerSetting("https://id.example/", ""):                              "audience",
		`{"identity_provider":{}}`:                                              "jwks_url",
		`{"identity_provider":{"jwks":"x"}}`:                                    "jwks",
		`{"identity_provider":"x"}`:                                             "identity_provider: wanted an object",
	} {
		s.expectError(asAdmin, "PUT /v1/sites/blog", body, http.StatusBadRequest, wire.CodeMalformed, mention)
	}
}
