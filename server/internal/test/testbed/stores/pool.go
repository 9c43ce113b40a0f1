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
	// lifelines are held open until the process ends.
	lifelines []io.Closer
}

// EmptyCluster lends three empty primaries to a test, which must leave them running.
func EmptyCluster(t testing.TB) *testbed.Cluster {
	t.Helper()
	c := takeIdle()
	if c == nil {
		c = startLasting(t)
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

// startLasting leaves the end of a Cluster to a shell that waits for this process to go, which
// also covers a panic and a timeout.
func startLasting(t testing.TB) *testbed.Cluster {
	t.Helper()
	folder, err := os.MkdirTemp("", "headcount-cluster")
	must(t, err)
	owner := &lasting{TB: t, folder: folder}
	t.Cleanup(func() {
		if !owner.handedOver {
			_ = os.RemoveAll(folder)
		}
	})
	c := testbed.StartCluster(owner, false)
	reaper := exec.Command("sh", "-c", `trap '' INT TERM; read -r _; kill -9 "$@"; rm -rf "$0"`, folder)
	for _, node := range c.Primaries {
		reaper.Args = append(reaper.Args, strconv.Itoa(node.PID()))
	}
	lifeline, err := reaper.StdinPipe()
	must(t, err)
	must(t, reaper.Start())
	pool.Lock()
	defer pool.Unlock()
	pool.lifelines, owner.handedOver = append(pool.lifelines, lifeline), true
	return c
}

// lasting is a test whose folders and programs outlive it once they are handed over.
type lasting struct {
	testing.TB
	folder     string
	handedOver bool
}

func (l *lasting) Cleanup(end func()) {
	l.TB.Cleanup(func() {
		if !l.handedOver {
			end()
		}
	})
}

func (l *lasting) TempDir() string {
	folder, err := os.MkdirTemp(l.folder, "")
	must(l, err)
	return folder
}
