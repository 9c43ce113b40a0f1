package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

// succeed runs a command with stdin, and returns what it printed.
func succeed(t *testing.T, command *exec.Cmd, stdin string) (stdout, stderr string) {
	t.Helper()
	var messages strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(stdin), &messages
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command.Args[1:], err, &messages)
	}
	return string(output), messages.String()
}

func expectCount(t *testing.T, server *testbed.Server, want int, keys ...string) {
	t.Helper()
	if got, _ := succeed(t, server.Command(append([]string{"count"}, keys...)...), ""); got != fmt.Sprintln(want) {
		t.Errorf("count %v printed %q, want %d", keys, got, want)
	}
}

func expectFailure(t *testing.T, command *exec.Cmd, want string) {
	t.Helper()
	var messages strings.Builder
	command.Stderr = &messages
	if _, err := command.Output(); err == nil || !strings.Contains(messages.String(), want) {
		t.Errorf("%v: %v, %q; want a failure with %q", command.Args[1:], err, &messages, want)
	}
}

func with(command *exec.Cmd, variables ...string) *exec.Cmd {
	command.Env = append(command.Env, variables...)
	return command
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestAMillionNumbersCountAsInRedis(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	var lines bytes.Buffer
	for i := range 1_000_000 {
		fmt.Fprintln(&lines, i)
	}
	stdout, stderr := succeed(t, server.Command("add", "seq"), lines.String())
	if stdout != "" || !strings.HasPrefix(stderr, `Added 1,000,000 lines, about 1,009,972 distinct, to "seq"`) {
		t.Errorf("printed %q and %q", stdout, stderr)
	}
	expectCount(t, server, 1009972, "seq")
	server.Restart()
	expectCount(t, server, 1009972, "seq")
}

func TestAddReadsFilesAndStandardInput(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	var gzipped bytes.Buffer
	compressor := gzip.NewWriter(&gzipped)
	_, err := io.WriteString(compressor, "\ufeffa\r\n\r\nb\r\n")
	check(t, err)
	check(t, compressor.Close())
	zstdFile := writeFile(t, "2.zst", string(zstd.EncodeTo(nil, []byte("b\nc"))))

	succeed(t, server.Command("add", "k", writeFile(t, "1.txt", "a\nd"), "-", zstdFile), gzipped.String())
	succeed(t, server.Command("add", "plain"), "a\nb\nc\nd\ne\n")
	succeed(t, server.Command("add", "empty"), "")
	expectCount(t, server, 4, "k")
	expectCount(t, server, 5, "k", "plain", "empty", "missing")
}

func TestCommandsNameWhatIsWrong(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	c := server.Dial()
	check(t, c.Increment("views", -3))
	check(t, c.Flush(t.Context()))
	expectCount(t, server, -3, "views")
	good := writeFile(t, "good", "a\n")

	for want, command := range map[string]*exec.Cmd{
		"absent.txt":                             server.Command("add", "k", good, "absent.txt"),
		"is a folder":                            server.Command("add", "k", t.TempDir()),
		"long: line 2 is longer than 1 MiB":      server.Command("add", "partial", writeFile(t, "long", "a\n"+strings.Repeat("x", 2<<20))),
		`"views" was refused`:                    server.Command("add", "views", good),
		"wrong_type":                             server.Command("count", "views", "k"),
		"a key must have":                        server.Command("add", ""),
		"must be a URL":                          server.Command("count", "k", "--server", "localhost:8080"),
		"no websocket at /elsewhere":             server.Command("count", "k", "--server", server.URL+"/elsewhere"),
		"refused the token from HEADCOUNT_TOKEN": with(server.Command("count", "k"), "HEADCOUNT_TOKEN=wrong"),
		"no token: set HEADCOUNT_TOKEN":          with(server.Command("count", "k"), "HEADCOUNT_TOKEN="),
		"such as 512MiB":                         testbed.Command(t, "serve", "--memory", "512"),
		`want "always"`:                          with(testbed.Command(t, "serve"), "HEADCOUNT_SYNC=never"),
		"--trusted-proxy":                        testbed.Command(t, "serve", "--trusted-proxy", "10.0.0.0/99"),
		"in use":                                 testbed.Command(t, "serve", "--http", strings.TrimPrefix(server.URL, "http://")),
	} {
		expectFailure(t, command, want)
	}
	expectCount(t, server, 0, "k")
	expectCount(t, server, 1, "partial")

	server.Kill()
	expectFailure(t, server.Command("add", "k", good), "cannot reach the server at "+server.URL)
}

func TestALocalServerNeedsNoToken(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	for _, variable := range []string{"HEADCOUNT_DATA=" + server.Data, "HEADCOUNT_ADMIN_TOKEN=" + server.AdminToken} {
		succeed(t, with(server.Command("add", "k"), "HEADCOUNT_TOKEN=", variable), variable)
	}
	expectCount(t, server, 2, "k")
}

// startAdd starts `add k` on a pipe, and returns once its first line is stored.
func startAdd(t *testing.T, server *testbed.Server, flags ...string) (*exec.Cmd, io.WriteCloser, *strings.Builder) {
	command, stderr := server.Command(append([]string{"add", "k"}, flags...)...), new(strings.Builder)
	command.Stderr = stderr
	stdin, err := command.StdinPipe()
	check(t, err)
	check(t, command.Start())
	_, err = io.WriteString(stdin, "first\n")
	check(t, err)
	c := server.Dial()
	testbed.Eventually(t, "the first line", func() bool {
		count, err := c.Count(t.Context(), "k")
		return err == nil && count == 1
	})
	return command, stdin, stderr
}

func TestAddOutlastsARestartButNotAnAbsence(t *testing.T) {
	t.Parallel()
	for _, returns := range []bool{true, false} {
		server := testbed.StartServer(t)
		command, stdin, stderr := startAdd(t, server, "--timeout", map[bool]string{true: "1m", false: "1s"}[returns])
		server.Kill()
		_, err := io.WriteString(stdin, "b\n")
		check(t, err)
		check(t, stdin.Close())
		if returns {
			server.Restart()
			check(t, command.Wait())
			expectCount(t, server, 2, "k")
		} else if err := command.Wait(); err == nil || !strings.Contains(stderr.String(), "gave up after 1s") {
			t.Errorf("%v, %q", err, stderr)
		}
	}
}

func TestAnInterruptEndsAddWhileItWaitsForInput(t *testing.T) {
	t.Parallel()
	command, _, stderr := startAdd(t, testbed.StartServer(t))
	check(t, command.Process.Signal(os.Interrupt))
	if err := command.Wait(); err == nil || !strings.Contains(stderr.String(), "stopped after adding 1 line") {
		t.Errorf("%v, %q", err, stderr)
	}
}

func TestServeNamesItsURLsAndStopsCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		server := testbed.StartServer(t, "--demo", "--sync", "1s", "--memory", "64MiB", "--trusted-proxy", "10.0.0.0/8,::1/128")
		succeed(t, server.Command("add", "k"), "a\n")
		output := server.Output()
		demo := regexp.MustCompile(`Demo: (\S+)`).FindStringSubmatch(output)
		if demo == nil || !strings.Contains(output, filepath.Join(server.Data, "admin-token")) || strings.Contains(output, server.AdminToken) {
			t.Fatalf("printed %q", output)
		}
		page, err := http.Get(demo[1])
		check(t, err)
		check(t, page.Body.Close())
		if page.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", demo[1], page.Status)
		}
		check(t, server.Signal(signal))
		server.Restart()
		expectCount(t, server, 1, "k")
	}
}
