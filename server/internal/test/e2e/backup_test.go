package e2e

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestABackupOfALiveServerRestores(t *testing.T) {
	t.Parallel()
	server, file := testbed.StartServer(t), filepath.Join(t.TempDir(), "counts.backup")
	succeed(t, server.Command("add", "fruit"), "apple\npear\n")
	succeed(t, server.Command("backup", file), "")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the file: %v, %v", info, err)
	}
	succeed(t, server.Command("add", "fruit"), "plum\n")
	expectFailure(t, server.Command("backup", file), "--force")
	later, _ := succeed(t, server.Command("backup", "-"), "")
	token, _ := succeed(t, server.Command("token", "create", "all", "--all", "--write"), "")
	expectFailure(t, with(server.Command("backup", "--force", file), "HEADCOUNT_TOKEN="+token), "forbidden")

	restore := []string{"restore", "--data", server.Data, "--force"}
	expectFailure(t, server.Command(append(restore, file)...), "another process")
	server.Kill()
	expectFailure(t, server.Command("restore", "--data", server.Data, file), "--force")
	flipped := []byte(later)
	flipped[len(flipped)/2] ^= 1
	for _, damaged := range []string{"", "hello", later[:len(later)-1], string(flipped)} {
		expectFailure(t, server.Command(append(restore, writeFile(t, "bad", damaged))...), "damaged")
	}
	server.Restart()
	expectCount(t, server, 3, "fruit")

	server.Kill()
	said, _ := succeed(t, server.Command(append(restore, file)...), "")
	if aside, _ := filepath.Glob(filepath.Join(server.Data, "store.replaced-*")); len(aside) != 1 || !strings.Contains(said, aside[0]) {
		t.Errorf("moved aside %v, and said %q", aside, said)
	}
	server.Restart()
	expectCount(t, server, 2, "fruit")

	server.Kill()
	server.Data = filepath.Join(t.TempDir(), "new", "data")
	if said, _ := succeed(t, server.Command("restore", "--data", server.Data, "-"), later); !strings.Contains(said, "no admin token") {
		t.Errorf("said %q", said)
	}
	check(t, os.WriteFile(filepath.Join(server.Data, "admin-token"), []byte(server.AdminToken), 0o600))
	server.Restart()
	expectCount(t, server, 3, "fruit")
}

func TestABackupThatIsCutShortReplacesNothing(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	target, err := url.Parse(server.URL)
	check(t, err)
	whole, _ := succeed(t, server.Command("backup", "-"), "")
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(target))
	routes.HandleFunc("/v1/backup", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, whole[:len(whole)-5]) })
	proxy := httptest.NewServer(routes)
	defer proxy.Close()

	file := writeFile(t, "counts.backup", "yesterday's")
	expectFailure(t, server.Command("backup", "--force", "--server", proxy.URL, file), "no backup was made")
	content, _ := os.ReadFile(file)
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) != 1 || string(content) != "yesterday's" {
		t.Errorf("left %v, with %q", left, content)
	}
}

func TestBackupsRunOneAtATime(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	// More than the sockets' buffers hold, so that a reader can hold the backup up.
	noise := make([]byte, 4<<20)
	random := rand.NewChaCha8([32]byte{})
	redis := goredis.NewClient(&goredis.Options{Addr: server.RESP, ReadTimeout: -1, WriteTimeout: -1})
	defer func() { _ = redis.Close() }()
	for _, key := range strings.Split("abcd", "") {
		_, _ = random.Read(noise)
		check(t, redis.Set(t.Context(), key, noise, 0).Err())
	}
	held := ask(t, http.DefaultClient, server.URL+"/v1/backup", "Authorization", "Bearer "+server.AdminToken) //nolint:bodyclose // ask closes it
	expectFailure(t, server.Command("backup", "-"), "another backup")
	check(t, held.Body.Close())
	testbed.Eventually(t, "the next backup", func() bool { return server.Command("backup", "-").Run() == nil })
}
