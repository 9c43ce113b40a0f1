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
	// MaxLifetime is how far ahead a JWT may expire.
	MaxLifetime = 24 * time.Hour
	// clockSkew is how far a backend's clock may run ahead.
	clockSkew = time.Minute
	maxSize   = 4096
)

// ErrExpired is the answer to a JWT that was good.
var ErrExpired = fault.New(wire.CodeCredentialsExpired, "the JWT has expired")

// Times are checked here, because the library's leeway would also let a JWT outlive its exp.
var parser = jwt.NewParser(jwt.WithValidMethods([]string{"HS256"}), jwt.WithJSONNumber(), jwt.WithoutClaimsValidation())

// Claims is what a good JWT says.
type Claims struct {
	User    string
	Expires time.Time
	secret  string
}

// IsJWT reports whether a token has the shape of a JWT.
func IsJWT(token string) bool { return strings.Count(token, ".") == 2 }

func refuse(format string, arguments ...any) error {
	return fault.New(wire.CodeUnauthorized, format, arguments...)
}

// Verify returns the claims of a JWT that one of the site's secrets signed.
func (s *Secrets) Verify(ctx context.Context, site *sites.Site, token string) (*Claims, error) {
	if len(token) > maxSize {
		return nil, fault.New(wire.CodeTooLarge, "a JWT may be at most %d bytes", maxSize)
	}
	accepted, err := s.accepted(ctx, site.ID)
	if err != nil {
		return nil, err
	}
	for _, secret := range accepted {
		claims := jwt.MapClaims{}
		_, err := parser.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return []byte(secret), nil })
		if err == nil {
			return claimsOf(site, claims, secret)
		} else if errors.Is(err, jwt.ErrTokenMalformed) {
			return nil, refuse("the JWT cannot be parsed")
		}
	}
	return nil, refuse("the JWT is not signed by HS256 with the secret of site %q", site.ID)
}

func claimsOf(site *sites.Site, claims jwt.MapClaims, secret string) (*Claims, error) {
	if audience, err := claims.GetAudience(); err != nil || claims["aud"] != nil && !slices.Contains(audience, site.ID) {
		return nil, refuse("the JWT's aud is not the site %q", site.ID)
	}
	now := time.Now()
	if start, err := claims.GetNotBefore(); err != nil || start != nil && start.After(now.Add(clockSkew)) {
		return nil, refuse("the JWT's nbf is not a time in the past")
	}
	end, err := claims.GetExpirationTime()
	if err != nil || end == nil || end.After(now.Add(MaxLifetime+clockSkew)) {
		return nil, refuse("the JWT needs an exp, in Unix seconds, at most 24 hours ahead")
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
	return &Claims{User: user, Expires: end.Time, secret: secret}, nil
}

// Confirm checks that a verified JWT has not expired, and that its secret still works.
func (s *Secrets) Confirm(ctx context.Context, site string, verified *Claims) error {
	if !time.Now().Before(verified.Expires) {
		return ErrExpired
	}
	accepted, err := s.accepted(ctx, site)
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
