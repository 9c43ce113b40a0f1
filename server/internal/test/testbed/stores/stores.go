// Package stores gives a test an empty store: the embedded one or, with HEADCOUNT_TEST_STORE=cluster,
// one over a real Cluster. It is apart from testbed because the stores' own tests import that.
package stores

import (
	"io"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local"
	redisstore "github.com/headcount/headcount/server/internal/store/redis"
)

// Open returns an empty store, which is closed when the test ends.
func Open(t testing.TB) store.Store {
	t.Helper()
	return OpenShared(t, 1)[0]
}

// OpenShared returns what each of some servers has of one empty store.
func OpenShared(t testing.TB, servers int) []store.Store {
	t.Helper()
	url, opened := URL(t), make([]store.Store, servers)
	for i := range opened {
		if url != "" {
			opened[i] = Connect(t, url)
		} else if opened[i] = opened[0]; i == 0 {
			opened[i] = openEmbedded(t)
		}
	}
	return opened
}

// URL is for Config.Store: that of an empty Cluster, or "" for the embedded store.
func URL(t testing.TB) string {
	t.Helper()
	switch chosen := os.Getenv("HEADCOUNT_TEST_STORE"); chosen {
	case "cluster":
		return EmptyCluster(t).URL()
	case "", "embedded":
	default:
		t.Fatalf("HEADCOUNT_TEST_STORE is %q, and must be embedded or cluster", chosen)
	}
	return ""
}

// Connect opens the store at a URL until the test ends.
func Connect(t testing.TB, url string) store.Store {
	t.Helper()
	keys, err := redisstore.Open(t.Context(), redisstore.Options{URL: url})
	return closedAtEnd(t, keys, err)
}

func openEmbedded(t testing.TB) store.Store {
	t.Helper()
	keys, err := local.Open(local.Options{Dir: t.TempDir(), Memory: 128 << 20, SyncInterval: time.Second, Logger: slog.New(slog.DiscardHandler)})
	return closedAtEnd(t, keys, err)
}

type closable interface {
	store.Store
	io.Closer
}

func closedAtEnd(t testing.TB, keys closable, err error) store.Store {
	t.Helper()
	must(t, err)
	t.Cleanup(func() { must(t, keys.Close()) })
	return keys
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
