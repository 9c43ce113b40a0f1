package userjwt

import (
	"context"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
)

// maxProviderLifetime admits the longest tokens that providers commonly offer, of 30 days.
const maxProviderLifetime = 31 * 24 * time.Hour

// No HMAC is among these: its secret would be a key that anyone can fetch.
var (
	providerAlgorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
	providerParser     = newParser(providerAlgorithms...)
)

func (v *Verifier) verifyByProvider(ctx context.Context, site *sites.Site, token string) (*Claims, error) {
	provider, claims := site.IdentityProvider, jwt.MapClaims{}
	// What is not yet verified serves only to refuse, so that a JWT meant for others causes no fetch.
	unverified, _, err := providerParser.ParseUnverified(token, claims)
	if err != nil {
		return nil, errUnparsable
	}
	algorithm := unverified.Method.Alg()
	issuer, _ := claims.GetIssuer()
	audience, _ := claims.GetAudience()
	switch {
	case !slices.Contains(providerAlgorithms, algorithm):
		return nil, refuse("site %q takes only JWTs from its identity provider, and none with the alg %s", site.ID, algorithm)
	case unverified.Header["crit"] != nil:
		return nil, refuse("the JWT's crit names extensions that the server does not know")
	case issuer != provider.Issuer:
		return nil, refuse("the JWT's iss, %.200q, is not the issuer that site %q names", issuer, site.ID)
	case !slices.Contains(audience, provider.Audience):
		return nil, refuse("the JWT's aud lacks the audience that site %q names", site.ID)
	}
	id, _ := unverified.Header["kid"].(string)
	keys, err := v.keySets.at(provider.JWKSURL).find(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if key.algorithm != "" && key.algorithm != algorithm {
			continue
		}
		if _, err := providerParser.Parse(token, func(*jwt.Token) (any, error) { return key.public, nil }); err == nil {
			return claimsOf(site, claims, maxProviderLifetime, signer{provider: provider, thumbprint: key.thumbprint})
		}
	}
	return nil, refuse("the JWT is not signed with a key of the identity provider of site %q", site.ID)
}

func (v *Verifier) confirmProviderKey(by signer) error {
	if v.keySets.at(by.provider.JWKSURL).hasWithdrawn(by.thumbprint) {
		return fault.New(wire.CodeCredentialsExpired, "the identity provider has withdrawn the key that signed the JWT")
	}
	return nil
}
