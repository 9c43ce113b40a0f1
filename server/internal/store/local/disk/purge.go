package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// unusedKey sorts after all others, so a file that holds only its deletion overlaps no data.
var unusedKey = []byte{0xff}

// neverReuse deletes obsolete files, as Pebble's default cleaner does. That one also lets Pebble reuse a
// write-ahead log, old bytes and all. Only an unexported method of ArchiveCleaner turns this off, so it is
// embedded one level deeper, where its other methods are hidden.
type neverReuse struct {
	pebble.DeleteCleaner
	archiving
}

type archiving struct{ pebble.ArchiveCleaner }

// Purge rids the files of the keys with a prefix that were deleted before the call, and of their values.
// The prefix with its last byte one less, or one more, must not be a key. Purge first waits for the open
// views to end, and returns how long it worked after that.
func (d *DB) Purge(ctx context.Context, prefix []byte) (work time.Duration, err error) {
	if err := d.views.waitForOpen(ctx); err != nil {
		return 0, err
	}
	began, below, above := time.Now(), bytes.Clone(prefix), bytes.Clone(prefix)
	below[len(prefix)-1]--
	above[len(prefix)-1]++
	// A compaction moves a file that overlaps no other without reading it, deletions included. Deleting
	// both neighbours makes a file that overlaps what the first pass has moved.
	for pass := 0; pass < 2 && err == nil; pass++ {
		if err = d.deleteAndFlush(below, above); err == nil {
			err = d.Pebble.Compact(ctx, below, above, false)
		}
	}
	if err == nil {
		err = d.replaceManifests(ctx, prefix)
	}
	return time.Since(began), err
}

func (d *DB) deleteAndFlush(keys ...[]byte) error {
	batch := d.Pebble.NewBatch()
	for _, key := range keys {
		Delete(batch, key)
	}
	if err := d.Commit(batch, pebble.NoSync); err != nil {
		return err
	}
	return d.Pebble.Flush()
}

// replaceManifests outlasts the manifests that hold a key with a prefix: one lists the first and the last
// key of each file that it has known. Pebble cannot be asked for a new manifest. It starts one after as
// many changes as there are files, and keeps the one before.
func (d *DB) replaceManifests(ctx context.Context, prefix []byte) error {
	old, err := d.manifestsWith(prefix)
	for left := 8 * (d.Pebble.Metrics().Total().TablesCount + 16); len(old) > 0 && err == nil; left-- {
		if left == 0 {
			return fmt.Errorf("%s has not been replaced", old[0])
		}
		err = errors.Join(ctx.Err(), d.deleteAndFlush(unusedKey))
		old = slices.DeleteFunc(old, func(path string) bool {
			_, err := d.files.Stat(path)
			return errors.Is(err, fs.ErrNotExist)
		})
	}
	return err
}

func (d *DB) manifestsWith(text []byte) (paths []string, err error) {
	names, err := d.files.List(d.dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !strings.HasPrefix(name, "MANIFEST-") {
			continue
		}
		path := d.files.PathJoin(d.dir, name)
		content, err := d.readFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if bytes.Contains(content, text) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func (d *DB) readFile(path string) ([]byte, error) {
	file, err := d.files.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(file)
	return content, errors.Join(err, file.Close())
}
