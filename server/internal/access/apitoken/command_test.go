package apitoken_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestTokenCommandsAcrossCrashes(t *testing.T) {
	t.Parallel()
	s := testbed.StartServer(t)
	run := func(token string, wantSuccess bool, arguments ...string) string {
		t.Helper()
		command := s.Command(arguments...)
		command.Env = append(command.Env, "HEADCOUNT_TOKEN="+token)
		output, err := command.Output()
		if (err == nil) != wantSuccess {
			t.Fatalf("%v: %s %v", arguments, output, err)
		}
		return strings.TrimSpace(string(output))
	}
	run(s.AdminToken, false, "token", "create", "unscoped")
	run(s.AdminToken, false, "token", "create", "empty", "--prefix", "")
	token := run(s.AdminToken, true, "token", "create", "reports", "--site", "blog", "--prefix", "a,b")
	parts := strings.Split(token, "_")

	s.Restart()
	run(token, true, "count", "blog:q")
	run(token, false, "count", "a")
	run(token, false, "token", "list")
	if list := run(s.AdminToken, true, "token", "list"); !strings.Contains(list, parts[1]+"  reports  read") || strings.Contains(list, parts[2]) {
		t.Error("the list is", list)
	}
	_ = filepath.WalkDir(s.Data, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(parts[2])) {
			t.Error("the token is stored in", path)
		}
		return nil
	})

	run(s.AdminToken, true, "token", "revoke", parts[1])
	s.Restart()
	run(token, false, "count", "blog:q")
	run(s.AdminToken, false, "token", "revoke", parts[1])
}
