package faults

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestTrialFullDisk(t *testing.T) {
	if folder, err := privateTmpfs(t); err == nil {
		t.Run("tmpfs", func(t *testing.T) { fillTmpfs(t, folder) })
	} else {
		t.Logf("only the simulated disk is filled, since no tmpfs can be mounted: %v", err)
	}
	t.Run("simulated", fillSimulatedDisk)
}

// privateTmpfs mounts a small disk in a namespace that ends with the test. Other processes of this
// user reach it through /proc.
func privateTmpfs(t *testing.T) (string, error) {
	folder := t.TempDir()
	holder := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o size=192m tmpfs "$0" && echo mounted && exec cat`, folder)
	_, inErr := holder.StdinPipe() // keeps cat waiting
	output, outErr := holder.StdoutPipe()
	if err := errors.Join(inErr, outErr, holder.Start()); err != nil {
		return "", err
	}
	t.Cleanup(func() { _ = holder.Wait() })
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return "", fmt.Errorf("unshare or mount was refused: %w", err)
	}
	folder = fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, folder)
	_, err := os.Stat(folder)
	return folder, err
}

func fillTmpfs(t *testing.T, folder string) {
	s := testbed.StartServer(t, "--memory", "64MiB")
	s.Data = filepath.Join(folder, "data")
	if err := errors.Join(os.Mkdir(s.Data, 0o700), os.WriteFile(filepath.Join(s.Data, "admin-token"), []byte(s.AdminToken), 0o600)); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	filler, err := os.OpenFile(filepath.Join(folder, "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = filler.Close() }()
	zeros := make([]byte, 1<<20)
	writers := fillAndFree(t, threeDoorsOf(t, s), func(full bool) {
		var err error
		for full && err == nil {
			_, err = filler.Write(zeros)
		}
		if !full {
			err = filler.Truncate(0)
		}
		if err != nil && !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
	})
	s.Restart()
	auditEach(t, threeDoorsOf(t, s), writers)
}

func fillSimulatedDisk(t *testing.T) {
	var isFull atomic.Bool
	data, system := t.TempDir(), vfs.Default
	// The server has no setting for its file system, and takes Pebble's default. So this trial is not parallel.
	vfs.Default = errorfs.Wrap(system, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isFull.Load() && slices.Contains([]errorfs.OpKind{errorfs.OpCreate, errorfs.OpFileWrite, errorfs.OpFileWriteAt}, op.Kind) {
			return syscall.ENOSPC
		}
		return nil
	}))
	d, stop, err := serveInProcess(t, data)
	if vfs.Default = system; err != nil {
		t.Fatal(err)
	}
	writers := fillAndFree(t, d, isFull.Store)
	if err := stop(); err != nil {
		t.Fatal(err)
	}
	if d, _, err = serveInProcess(t, data); err != nil {
		t.Fatal(err)
	}
	auditEach(t, d, writers)
}

func fillAndFree(t *testing.T, d *threeDoors, setFull func(bool)) []*modelWriter {
	rounds, writers := sized(2, 20), mixedWriters()
	for range rounds {
		stepEach(t, d, 40, writers...)
		// The bulk writer goes first, to use up the room that files have reserved.
		for _, writer := range slices.Backward(writers) {
			var err error
			testbed.Eventually(t, "a refusal for "+writer.name, func() bool {
				setFull(true) // again, since the server may have deleted a file
				err = writer.step(d)
				return err != nil
			})
			if text := err.Error(); !strings.Contains(text, "storage_failed") && !strings.Contains(text, "MISCONF the disk is full") {
				t.Fatalf("%s got %v", writer.name, err)
			}
		}
		testbed.Eventually(t, "/readyz to fail", func() bool {
			setFull(true)
			_, err := d.request("GET /readyz", "")
			return err != nil && strings.Contains(err.Error(), " 503 ")
		})
		setFull(false)
		testbed.Eventually(t, "/readyz to pass", func() bool {
			_, err := d.request("GET /readyz", "")
			return err == nil
		})
		auditEach(t, d, writers)
	}
	t.Logf("the disk was filled and freed %d times under one run of the server", rounds)
	return writers
}
