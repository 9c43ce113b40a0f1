package access

import (
	"context"

	onlineusers "github.com/headcount/headcount/server/internal/online/users"
)

// JoinOnline keeps a signed-in user online until the lease is left, and gives them a bit if they
// have none. It has onErased called if the user is erased meanwhile.
func (g *Gate) JoinOnline(ctx context.Context, caller *Caller, onErased func()) (*onlineusers.Lease, error) {
	site, err := g.OwnSite(ctx, caller, caller.site)
	if err != nil {
		return nil, err
	}
	return g.features.OnlineUsers.Join(ctx, site, caller.User(), onErased)
}
