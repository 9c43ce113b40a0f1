package testbed

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
)

const slotCount = 16384

// Cluster is a running Redis Cluster, or a single server. Replica i, if there are any, follows primary i.
type Cluster struct {
	Primaries, Replicas []*Node
}

// URL is what --store takes.
func (c *Cluster) URL() string {
	scheme, addresses := "redis://", []string{}
	for _, node := range c.Primaries {
		if addresses = append(addresses, cmp.Or(node.tlsAddress, node.Address)); node.tlsAddress != "" {
			scheme = "rediss://"
		}
	}
	return scheme + addresses[0] + "?addr=" + strings.Join(addresses, "&addr=")
}

// StartCluster starts three primaries that keep nothing on disk, and perhaps a replica of each.
// Each gets the flags. With --tls-cert-file it has a second port for TLS, which URL names.
func StartCluster(t testing.TB, withReplicas bool, flags ...string) *Cluster {
	t.Helper()
	c, ctx := new(Cluster), context.Background()
	for i := range 3 {
		node := startMember(t, flags...)
		must(t, node.Client.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		must(t, node.Client.ClusterAddSlotsRange(ctx, i*slotCount/3, (i+1)*slotCount/3-1).Err())
		if c.Primaries = append(c.Primaries, node); withReplicas {
			c.Replicas = append(c.Replicas, startMember(t, flags...))
		}
	}
	nodes := slices.Concat(c.Primaries, c.Replicas)
	for i, node := range nodes {
		for _, other := range nodes[:i] {
			host, port, _ := net.SplitHostPort(other.Address)
			must(t, node.Client.Do(ctx, "cluster", "meet", host, port, other.busPort).Err())
		}
	}
	for i, replica := range c.Replicas {
		Eventually(t, "a replica has its primary's data", func() bool {
			info := replica.Client.Info(ctx, "replication").Val()
			if strings.Contains(info, "role:master") {
				replica.Client.ClusterReplicate(ctx, c.Primaries[i].ID)
			}
			return strings.Contains(info, "master_link_status:up")
		})
	}
	for _, node := range nodes {
		Eventually(t, "the Cluster is up", func() bool {
			return strings.Contains(node.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") &&
				strings.Count(node.Client.ClusterNodes(ctx).Val(), "slave") == len(c.Replicas)
		})
	}
	return c
}

func startMember(t testing.TB, flags ...string) *Node {
	t.Helper()
	busPort := freePort(t)
	node := startNode(t, redisProgram(t), append([]string{
		"--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-node-timeout", "3000", "--repl-diskless-sync-delay", "0",
	}, flags...)...)
	node.busPort = busPort
	id, err := node.Client.Do(context.Background(), "cluster", "myid").Result()
	must(t, err)
	node.ID = fmt.Sprint(id)
	return node
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
