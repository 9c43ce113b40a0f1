package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// statedVersion returns the version of a format, as --version gives it.
func statedVersion(t *testing.T, format string) string {
	t.Helper()
	output, err := testbed.Command(t, "--version").Output()
	check(t, err)
	found := regexp.MustCompile(`^headcount \S+ go\S+ \w+/\w+\nformats:.* ` + format + ` (\d+)`).FindSubmatch(output)
	if found == nil {
		t.Fatalf("--version printed %q", output)
	}
	return string(found[1])
}

func expectNewerRefused(t *testing.T, command *exec.Cmd, format string) {
	t.Helper()
	want := "has format version 99, and this Headcount reads version " + statedVersion(t, format) + ": use a newer Headcount"
	if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
		t.Errorf("got %q (%v), want %q", output, err, want)
	}
}

func TestNewerFolderIsRefusedByName(t *testing.T) {
	t.Parallel()
	data := copyFormat1Folder(t)
	setVersion := func(version string) {
		db, err := pebble.Open(filepath.Join(data, "store"), &pebble.Options{})
		check(t, err)
		check(t, db.Set([]byte("f"), []byte(version), pebble.Sync))
		check(t, db.Close())
	}
	setVersion("99")
	expectNewerRefused(t, testbed.Command(t, "serve", "--data", data, "--http", "127.0.0.1:0"), "data")
	// The refusal lost nothing.
	setVersion("1")
	expectFormat1Keys(t, serveFolder(t, data))
}

func TestNewerBackupIsRefusedByName(t *testing.T) {
	t.Parallel()
	content, err := zstd.DecodeTo(nil, readFormat1(t, "backup.zst"))
	check(t, err)
	content[len("headcount backup\n")] = 99
	data := t.TempDir()
	restore := testbed.Command(t, "restore", "--data", data, "-")
	restore.Stdin = bytes.NewReader(zstd.EncodeTo(nil, content))
	expectNewerRefused(t, restore, "backup")
	if left, err := fs.Glob(os.DirFS(data), "*"); err != nil || len(left) > 0 {
		t.Errorf("the refusal left %q (%v)", left, err)
	}
}

func TestNewerFramesAreRefusedByName(t *testing.T) {
	t.Parallel()
	s := serveFolder(t, t.TempDir())
	for want, message := range map[string][]byte{
		"protocol version " + statedVersion(t, "protocol") + ", not 99": messageOf(wire.Unknown{Type: 1, Payload: []byte("\x63another layout")}),
		"frame": messageOf(adminHello, wire.Unknown{Type: 0x63}),
	} {
		frames, err := wire.Parse(sendByPost(t, s.URL, message, 0))
		check(t, err)
		if refusal, _ := frames[len(frames)-1].(wire.Error); refusal.Code != wire.CodeUnsupported || refusal.Transient || !strings.Contains(refusal.Message, want) {
			t.Errorf("got %+v, want a refusal with %q", frames, want)
		}
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if code, err := testbed.Command(t, "completion", "-c", shell).Output(); err != nil || !bytes.Contains(code, []byte("complete -")) {
			t.Errorf("%s: %q (%v)", shell, code, err)
		}
	}
	for line, want := range map[string]string{"headcount se": "serve", "headcount import l": "log", "headcount serve --mem": "--memory"} {
		command := testbed.Command(t)
		command.Env = append(command.Env, "COMP_LINE="+line)
		if offered, err := command.Output(); err != nil || !slices.Equal(strings.Fields(string(offered)), []string{want}) {
			t.Errorf("%q was completed with %q (%v)", line, offered, err)
		}
	}
}
