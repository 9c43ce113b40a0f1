package access

import (
	"context"
	"time"

	"github.com/headcount/headcount/server/internal/access/apitoken"
	"github.com/headcount/headcount/server/internal/access/userjwt"
	"github.com/headcount/headcount/server/internal/sites"
)

const demoTokenLifetime = time.Hour

// ListTokens returns all API tokens, the oldest first.
func (g *Gate) ListTokens(ctx context.Context, caller *Caller) ([]apitoken.Token, error) {
	if err := g.MayAdminister(caller); err != nil {
		return nil, err
	}
	return g.tokens.List(ctx)
}

// CreateToken makes an API token, and returns it with the text that its holder shows.
func (g *Gate) CreateToken(ctx context.Context, caller *Caller, scope apitoken.Scope) (token apitoken.Token, text string, err error) {
	if err := g.MayAdminister(caller); err != nil {
		return token, "", err
	}
	return g.tokens.Create(ctx, scope)
}

// RevokeToken deletes an API token, which ends its connections.
func (g *Gate) RevokeToken(ctx context.Context, caller *Caller, id string) error {
	if err := g.MayAdminister(caller); err != nil {
		return err
	}
	return g.tokens.Revoke(ctx, id)
}

// SweepTokens notices the tokens that other servers revoke, until ctx ends.
func (g *Gate) SweepTokens(ctx context.Context) { g.tokens.Sweep(ctx) }

// Secret returns the secret that signs a site's JWTs, and makes one if there is none.
func (g *Gate) Secret(ctx context.Context, caller *Caller, site *sites.Site) (userjwt.Secret, error) {
	if err := g.MayAdminister(caller); err != nil {
		return userjwt.Secret{}, err
	}
	return g.secrets.Get(ctx, site.ID)
}

// RotateSecret gives a site a new secret. The one that it replaces works for grace more.
func (g *Gate) RotateSecret(ctx context.Context, caller *Caller, site *sites.Site, grace time.Duration) (userjwt.Secret, error) {
	if err := g.MayAdminister(caller); err != nil {
		return userjwt.Secret{}, err
	}
	return g.secrets.Rotate(ctx, site.ID, grace)
}

// SignInToDemo stands in for the backend of the demo's site, and signs a JWT for anyone. It refuses on
// a server without the demo, where a site of that id is a real one.
func (g *Gate) SignInToDemo(ctx context.Context, user string) (token string, site *sites.Site, err error) {
	if site, err = g.features.Sites.Demo(ctx); err != nil {
		return "", nil, err
	}
	token, err = g.secrets.Sign(ctx, site, user, demoTokenLifetime)
	return token, site, err
}
