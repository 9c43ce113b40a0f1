package local

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

// filesWith looks for the middle of a random text, since a sorted file omits what a key shares with the last.
func filesWith(dir, secret string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(secret[8:20])) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func mustSwap(t *testing.T, s *Store, swaps ...store.Swap) {
	t.Helper()
	if !storetest.Must(s.Swap(t.Context(), swaps...))(t) {
		t.Fatal("the swap was refused")
	}
}

func TestDeletedRecordsLeaveTheFiles(t *testing.T) {
	t.Parallel()
	writeBack := func(t *testing.T, s *Store) {
		if err := s.flusher.waitForCheckpoint(); err != nil {
			t.Fatal(err)
		}
	}
	for name, before := range map[string]func(*testing.T, *Store){
		"from the journal":  func(*testing.T, *Store) {},
		"from Pebble's log": writeBack,
		"from the bounds of a file": func(t *testing.T, s *Store) {
			writeBack(t, s)
			if err := s.disk.Pebble.Compact(t.Context(), checkpointKey, formatKey, false); err != nil {
				t.Fatal(err)
			}
		},
		"from among many files": func(t *testing.T, s *Store) {
			for range 20 {
				swaps := make([]store.Swap, 1000)
				for i := range swaps {
					swaps[i] = store.Swap{Name: "user/" + rand.Text(), Value: []byte(rand.Text())}
				}
				mustSwap(t, s, swaps...)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, id, value := t.TempDir(), rand.Text(), []byte(rand.Text())
			s := open(t, Options{Dir: dir, tune: func(b *budget) { b.memtable, b.reclaimInterval = 256<<10, 20*time.Millisecond }})
			mustSwap(t, s, store.Swap{Name: "user/" + id, Value: value}, store.Swap{Name: "kept", Value: []byte("x")})
			before(t, s)
			if len(filesWith(dir, id)) == 0 {
				t.Fatal("no file shows the record before its deletion")
			}
			mustSwap(t, s, store.Swap{Name: "user/" + id, Old: value})
			eventually(t, "the name has left", func() bool { return s.purge.done[0].Load() > 0 && filesWith(dir, id) == nil })
			if left := filesWith(dir, string(value)); left != nil {
				t.Errorf("the value is still in %v", left)
			}
			s = reopen(t, s, Options{Dir: dir})
			if got := fmt.Sprintf("%q", storetest.Must(s.Lookup(t.Context(), "kept", "user/"+id))(t)); got != `["x" ""]` {
				t.Errorf("the records are %s", got)
			}
		})
	}
}

func TestPurgeSurvivesARestartAndWaitsForABackup(t *testing.T) {
	t.Parallel()
	dir, id := t.TempDir(), rand.Text()
	s := open(t, Options{Dir: dir, tune: func(b *budget) { b.reclaimInterval = time.Hour }})
	mustSwap(t, s, store.Swap{Name: "user/" + id, Value: []byte("x")})
	s = reopen(t, s, Options{Dir: dir, tune: func(b *budget) { b.reclaimInterval = time.Hour }})
	mustSwap(t, s, store.Swap{Name: "user/" + id, Old: []byte("x")})
	s = reopen(t, s, Options{Dir: dir, tune: tiny})
	eventually(t, "the id has left after the restart", func() bool { return filesWith(dir, id) == nil })

	mustSwap(t, s, store.Swap{Name: "user/" + id, Value: []byte("x")})
	if err := s.flusher.waitForCheckpoint(); err != nil {
		t.Fatal(err)
	}
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(s.Backup(writer)) }()
	storetest.Must(reader.Read(make([]byte, 1)))(t)
	view := s.disk.View()
	mustSwap(t, s, store.Swap{Name: "user/" + id, Old: []byte("x")})
	eventually(t, "a purge is due", s.purge.isDue)
	storetest.Must(io.ReadAll(reader))(t)
	view.Release()
	eventually(t, "the id has left after the backup", func() bool { return filesWith(dir, id) == nil })
}

func TestAReplacedSaltLeavesTheFilesAndOtherDeletionsCostNoPurge(t *testing.T) {
	t.Parallel()
	dir, old := t.TempDir(), rand.Text()
	s := open(t, Options{Dir: dir, tune: tiny})
	mustSwap(t, s, store.Swap{Name: "session/a", Value: []byte("x")})
	mustSwap(t, s, store.Swap{Name: "session/a", Old: []byte("x")})
	if err := s.flusher.waitForCheckpoint(); err != nil || s.purge.wanted[0].Load()+s.purge.wanted[2].Load() > 0 {
		t.Fatal("a purge is wanted", err)
	}
	mustSwap(t, s, store.Swap{Name: "salt/blog", Value: []byte(old)})
	eventually(t, "the first salt is in a table", func() bool { return s.purge.done[2].Load() > 0 })
	if filesWith(dir, old) == nil {
		t.Fatal("no file shows the salt while it is in use")
	}
	mustSwap(t, s, store.Swap{Name: "salt/blog", Old: []byte(old), Value: []byte("new")})
	eventually(t, "the old salt has left", func() bool { return filesWith(dir, old) == nil })
}
