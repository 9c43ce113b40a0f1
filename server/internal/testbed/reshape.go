package testbed

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
)

// MoveSlotOf hands the slot of a key to the next primary, a few keys at a time, as resharding does.
func (c *Cluster) MoveSlotOf(t testing.TB, key string) {
	t.Helper()
	ctx := context.Background()
	owner := slices.IndexFunc(c.Primaries, func(node *Node) bool { return node.Client.Exists(ctx, key).Err() == nil })
	if owner < 0 {
		t.Fatalf("no primary serves %s", key)
	}
	from, to := c.Primaries[owner], c.Primaries[(owner+1)%len(c.Primaries)]
	slot := int(from.Client.ClusterKeySlot(ctx, key).Val())
	host, port, _ := net.SplitHostPort(to.Address)
	must(t, to.Client.Do(ctx, "cluster", "setslot", slot, "importing", from.ID).Err())
	must(t, from.Client.Do(ctx, "cluster", "setslot", slot, "migrating", to.ID).Err())
	for {
		keys, err := from.Client.ClusterGetKeysInSlot(ctx, slot, 50).Result()
		if must(t, err); len(keys) == 0 {
			break
		}
		migrate := []any{"migrate", host, port, "", 0, patience.Milliseconds(), "keys"}
		for _, key := range keys {
			migrate = append(migrate, key)
		}
		must(t, from.Client.Do(ctx, migrate...).Err())
	}
	for _, node := range append([]*Node{to}, c.Primaries...) {
		must(t, node.Client.Do(ctx, "cluster", "setslot", slot, "node", to.ID).Err())
	}
}

// AddReplica starts a node that follows a primary.
func (c *Cluster) AddReplica(t testing.TB, primary *Node) {
	t.Helper()
	replica, ctx := startNode(t), context.Background()
	host, port, _ := net.SplitHostPort(primary.Address)
	must(t, replica.Client.Do(ctx, "cluster", "meet", host, port, primary.busPort).Err())
	Eventually(t, "the new node to know its primary", func() bool { return replica.Client.ClusterReplicate(ctx, primary.ID).Err() == nil })
	Eventually(t, "the new replica's data", func() bool { return replica.Reports("master_link_status:up") })
	c.Replicas = append(c.Replicas, replica)
}

// Reports says whether INFO replication has a line.
func (n *Node) Reports(line string) bool {
	return strings.Contains(n.Client.Info(context.Background(), "replication").Val(), line)
}
