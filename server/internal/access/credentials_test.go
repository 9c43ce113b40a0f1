package access

import (
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access/apitoken"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

func TestTheGateGuardsCredentialsItself(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	gate, page := openCounters(t, sites.Prefix{MaxKeys: 1})
	site := storetest.Must(gate.PutSite(ctx, LoopbackAdmin(), "demo", sites.Patch{}))(t)
	errs := map[string]error{"RevokeToken": gate.RevokeToken(ctx, page, "id")}
	_, errs["ListTokens"] = gate.ListTokens(ctx, page)
	_, _, errs["CreateToken"] = gate.CreateToken(ctx, page, apitoken.Scope{Name: "all", Prefixes: []string{""}})
	_, errs["Secret"] = gate.Secret(ctx, page, site)
	_, errs["RotateSecret"] = gate.RotateSecret(ctx, page, site, 0)
	_, _, errs["SignInToDemo"] = gate.SignInToDemo(ctx, "ann")
	_, errs["JoinOnline"] = gate.JoinOnline(ctx, page, func() {})
	for method, err := range errs {
		if err == nil || fault.Of(err).Code != wire.CodeForbidden {
			t.Errorf("%s gave %v", method, err)
		}
	}
}
