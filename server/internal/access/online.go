package access

import (
	"context"
	"time"

	onlineusers "github.com/headcount/headcount/server/internal/online/users"
	"github.com/headcount/headcount/server/internal/sites"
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

// MarkOnline keeps users online for a time on a backend's word, and gives a bit to those who have none.
func (g *Gate) MarkOnline(ctx context.Context, caller *Caller, site *sites.Site, users []string, duration time.Duration) error {
	if err := g.mayChange(ctx, caller, site); err != nil {
		return err
	}
	return g.features.OnlineUsers.Mark(ctx, site, users, duration)
}
