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

const (
	maxPurgeSublevels = 6
	compactionPoll    = 20 * time.Millisecond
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

// Purge rids the files of the keys with some prefixes that were deleted before the call, and of old
// values there. A prefix with its last byte one less, or one more, must not be a key. Purge first waits for
// the open views to end, and returns how long its compactions took.
func (d *DB) Purge(ctx context.Context, prefixes [][]byte) (compacting time.Duration, err error) {
	if err := d.views.waitForOpen(ctx); err != nil {
		return 0, err
	}
	began := time.Now()
	for _, prefix := range prefixes {
		if err := d.rewriteRange(ctx, prefix); err != nil {
			return time.Since(began), err
		}
	}
	compacting = time.Since(began)
	return compacting, d.replaceManifests(ctx, prefixes)
}

func (d *DB) rewriteRange(ctx context.Context, prefix []byte) (err error) {
	below, above := bytes.Clone(prefix), bytes.Clone(prefix)
	below[len(prefix)-1]--
	above[len(prefix)-1]++
	// A compaction moves a file that overlaps no other without reading it, deletions included. Deleting
	// both neighbours makes a file that overlaps what the first pass has moved.
	for pass := 0; pass < 2 && err == nil; pass++ {
		if err = d.deleteAndFlush(below, above); err == nil {
			err = d.Pebble.Compact(ctx, below, above, false)
		}
	}
	return err
}

// waitForCompactions keeps many small flushes from filling Pebble's first level, which would stop all writes.
func (d *DB) waitForCompactions(ctx context.Context) error {
	for d.Pebble.Metrics().Levels[0].Sublevels > maxPurgeSublevels && ctx.Err() == nil && d.health.Err() == nil {
		time.Sleep(compactionPoll)
	}
	return errors.Join(ctx.Err(), d.health.Err())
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

// replaceManifests outlasts the manifests that hold a key with one of some prefixes: one lists the first and the last
// key of each file that it has known. Pebble cannot be asked for a new manifest. It starts one after as
// many changes as there are files, and keeps the one before.
func (d *DB) replaceManifests(ctx context.Context, prefixes [][]byte) error {
	old, err := d.manifestsWith(prefixes)
	for left := 8 * (d.Pebble.Metrics().Total().TablesCount + 16); len(old) > 0 && err == nil; left-- {
		if left == 0 {
			return fmt.Errorf("%s has not been replaced", old[0])
		}
		err = errors.Join(d.waitForCompactions(ctx), d.deleteAndFlush(unusedKey))
		old = slices.DeleteFunc(old, func(path string) bool {
			_, err := d.files.Stat(path)
			return errors.Is(err, fs.ErrNotExist)
		})
	}
	return err
}

func (d *DB) manifestsWith(texts [][]byte) (paths []string, err error) {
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
		if slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(content, text) }) {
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
