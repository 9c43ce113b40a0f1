package testbed

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

const slotCount = 16384

// Node is one server of a Cluster.
type Node struct {
	*process
	Address, ID string
	Client      *redis.Client
	busPort     string
}

// Cluster is a running Redis Cluster. Replica i, if there are any, follows primary i.
type Cluster struct {
	Primaries, Replicas []*Node
}

// URL is what --store takes.
func (c *Cluster) URL() string {
	return "redis://" + c.Primaries[0].Address + "?addr=" + c.Primaries[1].Address + "&addr=" + c.Primaries[2].Address
}

// StartCluster starts three primaries that keep nothing on disk, and perhaps a replica of each.
func StartCluster(t testing.TB, withReplicas bool) *Cluster {
	t.Helper()
	c, ctx := new(Cluster), context.Background()
	for i := range 3 {
		node := startNode(t)
		must(t, node.Client.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		must(t, node.Client.ClusterAddSlotsRange(ctx, i*slotCount/3, (i+1)*slotCount/3-1).Err())
		if c.Primaries = append(c.Primaries, node); withReplicas {
			c.Replicas = append(c.Replicas, startNode(t))
		}
	}
	nodes := append(c.Primaries[:3:3], c.Replicas...)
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

func startNode(t testing.TB) *Node {
	t.Helper()
	port := freePort(t)
	node := &Node{Address: "127.0.0.1:" + port, busPort: freePort(t)}
	command := exec.Command(redisProgram(t), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir(),
		"--cluster-enabled", "yes", "--cluster-port", node.busPort, "--cluster-node-timeout", "3000", "--repl-diskless-sync-delay", "0")
	node.process = start(t, command, func(output string) bool { return strings.Contains(output, "Ready to accept connections") })
	node.Client = redis.NewClient(&redis.Options{Addr: node.Address})
	t.Cleanup(func() { _ = node.Client.Close() })
	id, err := node.Client.Do(context.Background(), "cluster", "myid").Result()
	must(t, err)
	node.ID = fmt.Sprint(id)
	return node
}

// freePort is for Redis, which takes port 0 to mean no TCP.
func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
