package testbed

import (
	"context"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// MoveSlotOf hands the slot of a key to the next primary, as resharding does: ten keys at a time, with a pause after each step.
func (c *Cluster) MoveSlotOf(t testing.TB, key string, pause time.Duration) {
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
		time.Sleep(pause)
		keys, err := from.Client.ClusterGetKeysInSlot(ctx, slot, 10).Result()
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

// Reshard has redis-cli move slots from one primary to another.
func (c *Cluster) Reshard(t testing.TB, from, to *Node, slots int) {
	t.Helper()
	cli := Program(t, "HEADCOUNT_TEST_REDIS_CLI", "redis-cli", "install it with `apt-get install redis-tools`")
	Eventually(t, "the nodes to agree on the slots", func() bool { return exec.Command(cli, "--cluster", "check", from.Address).Run() == nil })
	output, err := exec.CommandContext(t.Context(), cli, "--cluster", "reshard", from.Address, "--cluster-yes",
		"--cluster-from", from.ID, "--cluster-to", to.ID, "--cluster-slots", strconv.Itoa(slots)).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output[max(0, len(output)-1000):])
	}
}

// AddReplica starts a node that follows a primary.
func (c *Cluster) AddReplica(t testing.TB, primary *Node) {
	t.Helper()
	replica, ctx := startMember(t), context.Background()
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
