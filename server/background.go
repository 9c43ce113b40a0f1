package server

import (
	"context"
	"log/slog"
	"sync"

	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/online/exchange"
	redisstore "github.com/headcount/headcount/server/internal/store/redis"
)

// maintain runs the features' background work until ctx ends.
func maintain(ctx context.Context, features access.Features, gate *access.Gate, log *slog.Logger) {
	var tasks sync.WaitGroup
	tasks.Go(func() { features.Traffic.Maintain(ctx, features.Sites, log) })
	tasks.Go(func() { features.Activity.Maintain(ctx, features.Sites, log) })
	tasks.Go(func() { features.Visits.Maintain(ctx, log) })
	tasks.Go(func() { features.OnlineUsers.Run(ctx, log) })
	tasks.Go(func() { gate.SweepTokens(ctx) })
	tasks.Go(func() { gate.FinishErasures(ctx, log) })
	tasks.Wait()
}

// shareOnline joins the other servers of an engine, and returns what keeps them all up to date on who
// is online until its context ends. A server with no engine is alone, so nobody is online yet.
func shareOnline(features access.Features, engine *redisstore.Store, log *slog.Logger) (run func(context.Context)) {
	if engine != nil {
		topics := append(features.OnlineUsers.Topics(), features.OnlineVisitors.Topic(), features.Visits.Topic())
		return exchange.Join(context.Background(), engine, log, topics...).Run
	}
	if err := features.OnlineUsers.ClearMirrors(context.Background(), features.Sites); err != nil {
		log.Warn("the bitmaps of online users are left to expire", "cause", err)
	}
	return func(context.Context) {}
}
