package faults

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

var namesDamage = regexp.MustCompile(`(?i)damaged|corrupt|checksum`)

func TestTrialFlippedByte(t *testing.T) {
	t.Parallel()
	s, writers := testbed.StartServer(t, "--memory", "64MiB"), mixedWriters()
	d, want := threeDoorsOf(t, s), keyValues{}
	stepEach(t, d, 60, writers...)
	for _, writer := range writers {
		maps.Copy(want, writer.acked)
	}
	backup := filepath.Join(t.TempDir(), "backup")
	if output, err := s.Command("backup", backup).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	d.close()
	if err := s.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(2, 9))

	flipMany(t, "a backup", func(t *testing.T) string {
		folder := copyOfFolder(t, filepath.Dir(backup))
		damaged, data := filepath.Join(folder, "backup"), filepath.Join(folder, "data")
		flipByte(t, damaged, random)
		output, err := testbed.Command(t, "restore", "--data", data, damaged).CombinedOutput()
		if err == nil {
			return readAllOrFail(t, data, want)
		}
		if left, _ := filepath.Glob(filepath.Join(data, "store*")); len(left) > 0 {
			t.Errorf("a failed restore left %v", left)
		}
		return err.Error() + ": " + string(output)
	})
	flipMany(t, "a table", func(t *testing.T) string {
		data := copyOfFolder(t, s.Data)
		tables, _ := filepath.Glob(filepath.Join(data, "store", "*.sst"))
		if len(tables) == 0 {
			t.Fatal("the store has no table files")
		}
		flipByte(t, tables[random.IntN(len(tables))], random)
		return readAllOrFail(t, data, want)
	})
}

// flipMany repeats a flip, which returns the error that it led to. A byte that nothing depends on leads to none.
func flipMany(t *testing.T, where string, flip func(*testing.T) string) {
	flips, named := sized(6, 200), 0
	for range flips {
		t.Run(where, func(t *testing.T) {
			if complaint := flip(t); namesDamage.MatchString(complaint) {
				named++
			} else if complaint != "" {
				t.Errorf("the error does not name the damage: %s", complaint)
			}
		})
	}
	if named == 0 {
		t.Errorf("no flip in %s was noticed", where)
	}
	t.Logf("of %d flips in %s, %d were named; the others changed no answer", flips, where, named)
}

// readAllOrFail serves a folder, checks every answer, and returns the first error met.
func readAllOrFail(t *testing.T, data string, want keyValues) string {
	d, _, err := serveInProcess(t, data)
	if err != nil {
		return err.Error()
	}
	found, failures := readValues(d, want)
	if differences := found.differences(want); differences != "" {
		t.Errorf("damage was served:%s", differences)
	}
	if len(failures) > 0 {
		return failures[0].Error()
	}
	return ""
}

func copyOfFolder(t *testing.T, source string) string {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(source)); err != nil {
		t.Fatal(err)
	}
	return folder
}

// flipByte favours the two ends of a file, which hold its headers, indexes and checksums.
func flipByte(t *testing.T, path string, random *rand.Rand) {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	near := random.IntN(min(len(content), 1<<random.IntN(13)))
	at := []int{near, len(content) - 1 - near, random.IntN(len(content))}[random.IntN(3)]
	content[at] ^= byte(1 + random.IntN(255))
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}
