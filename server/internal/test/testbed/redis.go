package testbed

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// StartRedis starts a Redis that keeps nothing on disk, and returns its address.
func StartRedis(t testing.TB) string {
	t.Helper()
	return StartRedisAt(t, redisProgram(t))
}

// StartRedisAt is StartRedis for the program at path.
func StartRedisAt(t testing.TB, path string) string {
	t.Helper()
	return startNode(t, path).Address
}

// StartSingle is StartCluster for one server that is no part of a Cluster.
func StartSingle(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	return &Cluster{Primaries: []*Node{startNode(t, redisProgram(t), flags...)}}
}

// Node is one Redis server.
type Node struct {
	*process
	Address, ID string
	Client      *redis.Client

	tlsAddress, busPort string
	commandLine         []string
}

func startNode(t testing.TB, path string, flags ...string) *Node {
	t.Helper()
	port := freePort(t)
	node := &Node{Address: "127.0.0.1:" + port}
	node.commandLine = append([]string{path, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, flags...)
	if slices.Contains(flags, "--tls-cert-file") {
		port = freePort(t)
		node.tlsAddress, node.commandLine = "127.0.0.1:"+port, append(node.commandLine, "--tls-port", port)
	}
	node.Restart(t)
	node.Client = redis.NewClient(&redis.Options{Addr: node.Address})
	t.Cleanup(func() { _ = node.Client.Close() })
	return node
}

// Restart kills the node if it is running, and starts it with the same ports and folder.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	if n.process != nil {
		n.Kill()
	}
	command := exec.Command(n.commandLine[0], n.commandLine[1:]...)
	n.process = start(t, command, func(output string) bool { return strings.Contains(output, "Ready to accept connections") })
}

func redisProgram(t testing.TB) string {
	t.Helper()
	return Program(t, "HEADCOUNT_TEST_REDIS", "redis-server", "install it with `apt-get install redis-server` or `brew install redis`")
}
