package redis

import (
	"context"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

type visitor func(context.Context, *redis.Client) error

// eachNode visits all nodes at once, replicas and dead ones too.
func (e *engine) eachNode(ctx context.Context, visit visitor) error {
	if e.cluster == nil {
		return visit(ctx, e.single)
	}
	return e.cluster.ForEachShard(ctx, visit)
}

// eachPrimary visits only those with slots, since Redis 7.0 goes on listing a primary that has failed over.
func (e *engine) eachPrimary(ctx context.Context, visit visitor) error {
	if e.cluster == nil {
		return visit(ctx, e.single)
	}
	// ForEachMaster reloads the map of slots, so this runs within it.
	findOwners := sync.OnceValues(func() (map[*redis.Client]bool, error) {
		owners := map[*redis.Client]bool{}
		for _, key := range slotPrefixes() {
			owner, err := e.cluster.MasterForKey(ctx, key)
			if err != nil {
				return nil, err
			}
			owners[owner] = true
		}
		return owners, nil
	})
	return e.cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		if owners, err := findOwners(); !owners[node] {
			return err
		}
		return visit(ctx, node)
	})
}

// nodeOf follows a redirection from the request's last attempt, if there was one.
func (e *engine) nodeOf(ctx context.Context, r *request, known func() *sync.Map) (*redis.Client, error) {
	if e.cluster == nil {
		return e.single, nil
	}
	if redis.HasErrorPrefix(r.err, "ASK ") || redis.HasErrorPrefix(r.err, "MOVED ") {
		words := strings.Fields(r.err.Error())
		if node, found := known().Load(words[len(words)-1]); found {
			return node.(*redis.Client), nil
		}
	}
	return e.cluster.MasterForKey(ctx, r.key)
}

// nodesByAddress costs a round trip, so all the redirections of an attempt share one call.
func (e *engine) nodesByAddress(ctx context.Context) *sync.Map {
	nodes := new(sync.Map)
	_ = e.eachNode(ctx, func(_ context.Context, node *redis.Client) error {
		nodes.Store(node.Options().Addr, node)
		return nil
	})
	return nodes
}

// ready reads a key, which fails while the Cluster is down. Then each primary must run an empty
// script that may write, which it refuses when it is full.
func (e *engine) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if err := e.read(ctx, command("exists", recordsKey)); err != nil {
		return err
	}
	err := e.eachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		return node.Eval(ctx, "#!lua\nreturn 1", nil).Err()
	})
	if err != nil {
		return e.clientError(err)
	}
	return nil
}
