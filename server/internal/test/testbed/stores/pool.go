package stores

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

// pool keeps Clusters from one test to the next, since starting one takes seconds.
var pool struct {
	sync.Mutex
	idle []*testbed.Cluster
	// cleanupPipes close when this process ends, which tells each cleanup shell to run.
	cleanupPipes []io.Closer
}

// EmptyCluster lends three empty primaries to a test, which must leave them running.
func EmptyCluster(t testing.TB) *testbed.Cluster {
	t.Helper()
	c := takeIdle()
	if c == nil {
		c = startPooled(t)
	}
	t.Cleanup(func() {
		for _, node := range c.Primaries {
			must(t, node.Client.FlushAll(context.Background()).Err())
		}
		pool.Lock()
		defer pool.Unlock()
		pool.idle = append(pool.idle, c)
	})
	return c
}

func takeIdle() (c *testbed.Cluster) {
	pool.Lock()
	defer pool.Unlock()
	if len(pool.idle) > 0 {
		c, pool.idle = pool.idle[0], pool.idle[1:]
	}
	return c
}

// startPooled leaves the end of a Cluster to a shell that waits for this process to go, which
// also covers a panic and a timeout.
func startPooled(t testing.TB) *testbed.Cluster {
	t.Helper()
	folder, err := os.MkdirTemp("", "headcount-cluster")
	must(t, err)
	owner := &poolOwner{TB: t, folder: folder}
	t.Cleanup(func() {
		if !owner.handedOver {
			_ = os.RemoveAll(folder)
		}
	})
	c := testbed.StartCluster(owner, false)
	cleanup := exec.Command("sh", "-c", `trap '' INT TERM; read -r _; kill -9 "$@"; rm -rf "$0"`, folder)
	for _, node := range c.Primaries {
		cleanup.Args = append(cleanup.Args, strconv.Itoa(node.PID()))
	}
	pipe, err := cleanup.StdinPipe()
	must(t, err)
	must(t, cleanup.Start())
	pool.Lock()
	defer pool.Unlock()
	pool.cleanupPipes, owner.handedOver = append(pool.cleanupPipes, pipe), true
	return c
}

// poolOwner is a test whose folders and programs outlive it once they are handed over.
type poolOwner struct {
	testing.TB
	folder     string
	handedOver bool
}

func (o *poolOwner) Cleanup(end func()) {
	o.TB.Cleanup(func() {
		if !o.handedOver {
			end()
		}
	})
}

func (o *poolOwner) TempDir() string {
	folder, err := os.MkdirTemp(o.folder, "")
	must(o, err)
	return folder
}
