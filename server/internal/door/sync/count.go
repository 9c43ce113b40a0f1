package sync

import (
	"context"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

func isFigure(key string) bool {
	_, _, _, ok := wire.ParseFigureKey(key)
	return ok
}

// watchable returns the key to read for one that the caller may count.
func (g *Gateway) watchable(ctx context.Context, caller *access.Caller, key string) (string, error) {
	id, figure, url, ok := wire.ParseFigureKey(key)
	if !ok {
		return key, g.gate.MayCount(ctx, caller, key)
	}
	site, err := g.gate.MayReadFigures(ctx, caller, id)
	if err != nil {
		return "", err
	}
	return g.figures.Key(ctx, site, figure, url)
}

// mayStillCount is watchable for a key that it has returned.
func (g *Gateway) mayStillCount(ctx context.Context, caller *access.Caller, key string) error {
	if id, _, _, ok := wire.ParseFigureKey(key); ok {
		_, err := g.gate.MayReadFigures(ctx, caller, id)
		return err
	}
	return g.gate.MayCount(ctx, caller, key)
}

func (g *Gateway) read(ctx context.Context, key string) (int64, error) {
	if isFigure(key) {
		return g.figures.NewReader().Read(ctx, key)
	}
	infos, err := g.store.Stat(ctx, key)
	if err != nil {
		return 0, err
	}
	return infos[0].Count, nil
}

func (s *session) startWatch(ctx context.Context, frame wire.Watch) error {
	s.link.unwatch(frame.Request)
	key, err := s.gateway.watchable(ctx, s.caller, frame.Key)
	if err != nil {
		return err
	}
	count, err := s.gateway.read(ctx, key)
	if err != nil {
		return err
	}
	return s.link.watch(frame.Request, key, count)
}

func (s *session) count(ctx context.Context, keys ...string) (int64, error) {
	if len(keys) == 1 {
		key, err := s.gateway.watchable(ctx, s.caller, keys[0])
		if err != nil {
			return 0, err
		}
		return s.gateway.read(ctx, key)
	}
	if err := s.gateway.gate.MayCount(ctx, s.caller, keys...); err != nil {
		return 0, err
	}
	if slices.ContainsFunc(keys, isFigure) {
		return 0, fault.New(wire.CodeWrongType, "a figure cannot be part of a union")
	}
	count, err := store.CountUnion(ctx, s.gateway.store, keys...)
	return int64(count), err
}
