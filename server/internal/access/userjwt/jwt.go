package userjwt

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/analytics/users"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
)

const (
	// MaxLifetime is how far ahead a JWT that a secret signed may expire.
	MaxLifetime = 24 * time.Hour
	// clockSkew is how far a backend's clock may run ahead.
	clockSkew = time.Minute
	maxSize   = 4096
)

// ErrExpired is the answer to a JWT that was good.
var ErrExpired = fault.New(wire.CodeCredentialsExpired, "the JWT has expired")

var (
	errUnparsable = refuse("the JWT cannot be parsed")
	secretParser  = newParser("HS256")
)

// newParser leaves times to claimsOf, because the library's leeway would also let a JWT outlive its exp.
func newParser(algorithms ...string) *jwt.Parser {
	return jwt.NewParser(jwt.WithValidMethods(algorithms), jwt.WithJSONNumber(), jwt.WithoutClaimsValidation())
}

// Claims is what a good JWT says.
type Claims struct {
	User    string
	Expires time.Time
	signer
}

// signer is a site's secret, or else a provider and the thumbprint of one of its keys.
type signer struct {
	secret     string
	provider   sites.IdentityProvider
	thumbprint string
}

// Verifier checks the JWTs of all sites.
type Verifier struct {
	secrets *Secrets
	keySets keyCache
}

// NewVerifier returns a verifier that has fetched no provider's keys yet.
func NewVerifier(secrets *Secrets) *Verifier {
	return &Verifier{secrets: secrets, keySets: keyCache{now: time.Now, timeout: fetchTimeout, sets: map[string]*keySet{}}}
}

// IsJWT reports whether a token has the shape of a JWT.
func IsJWT(token string) bool { return strings.Count(token, ".") == 2 }

func refuse(format string, arguments ...any) error {
	return fault.New(wire.CodeUnauthorized, format, arguments...)
}

// Verify returns the claims of a JWT that the site's identity provider signed or, if it has none, one of its secrets.
func (v *Verifier) Verify(ctx context.Context, site *sites.Site, token string) (*Claims, error) {
	if len(token) > maxSize {
		return nil, fault.New(wire.CodeTooLarge, "a JWT may be at most %d bytes", maxSize)
	} else if site.HasIdentityProvider() {
		return v.verifyByProvider(ctx, site, token)
	}
	return v.verifyBySecret(ctx, site, token)
}

func (v *Verifier) verifyBySecret(ctx context.Context, site *sites.Site, token string) (*Claims, error) {
	accepted, err := v.secrets.accepted(ctx, site.ID)
	if err != nil {
		return nil, err
	}
	for _, secret := range accepted {
		claims := jwt.MapClaims{}
		_, err := secretParser.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return []byte(secret), nil })
		if errors.Is(err, jwt.ErrTokenMalformed) {
			return nil, errUnparsable
		} else if err != nil {
			continue
		}
		if audience, err := claims.GetAudience(); err != nil || claims["aud"] != nil && !slices.Contains(audience, site.ID) {
			return nil, refuse("the JWT's aud is not the site %q", site.ID)
		}
		return claimsOf(site, claims, MaxLifetime, signer{secret: secret})
	}
	return nil, refuse("the JWT is not signed by HS256 with the secret of site %q", site.ID)
}

func claimsOf(site *sites.Site, claims jwt.MapClaims, lifetime time.Duration, by signer) (*Claims, error) {
	now := time.Now()
	if start, err := claims.GetNotBefore(); err != nil || start != nil && start.After(now.Add(clockSkew)) {
		return nil, refuse("the JWT's nbf is not a time in the past")
	}
	end, err := claims.GetExpirationTime()
	if err != nil || end == nil || end.After(now.Add(lifetime+clockSkew)) {
		return nil, refuse("the JWT needs an exp, in Unix seconds, at most %d hours ahead", lifetime/time.Hour)
	} else if !now.Before(end.Time) {
		return nil, ErrExpired
	}
	user, ok := claims["sub"].(string)
	if number, isNumber := claims["sub"].(json.Number); isNumber {
		user, ok = number.String(), !strings.ContainsAny(number.String(), ".eE")
	}
	if !ok {
		return nil, refuse("the JWT needs a sub: the user's id, as a string or a whole number")
	}
	if err := users.CheckUser(site, user); err != nil {
		return nil, err
	}
	return &Claims{User: user, Expires: end.Time, signer: by}, nil
}

// Confirm checks that a verified JWT has not expired, and that what signed it still signs for the site.
func (v *Verifier) Confirm(ctx context.Context, site *sites.Site, verified *Claims) error {
	switch {
	case !time.Now().Before(verified.Expires):
		return ErrExpired
	case verified.provider != site.IdentityProvider:
		return fault.New(wire.CodeCredentialsExpired, "the site's identity provider has changed")
	case site.HasIdentityProvider():
		return v.confirmProviderKey(verified.signer)
	}
	accepted, err := v.secrets.accepted(ctx, site.ID)
	if err == nil && !slices.Contains(accepted, verified.secret) {
		return fault.New(wire.CodeCredentialsExpired, "the secret that signed the JWT has been replaced")
	}
	return err
}

// Sign does what a site's backend does, for the demo.
func (s *Secrets) Sign(ctx context.Context, site *sites.Site, user string, lifetime time.Duration) (string, error) {
	if err := users.CheckUser(site, user); err != nil {
		return "", err
	}
	secret, err := s.Get(ctx, site.ID)
	if err != nil {
		return "", err
	}
	claims := jwt.MapClaims{"sub": user, "aud": site.ID, "exp": time.Now().Add(lifetime).Unix()}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret.Text))
}
