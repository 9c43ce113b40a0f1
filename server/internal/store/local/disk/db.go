// Package disk owns the local store's Pebble database, and tracks whether the disk can be written.
// It knows nothing of what the keys and values mean.
//
// Invariants:
//   - The first failed write is permanent: Health reports it until the process restarts.
//   - A full disk is not a failure. The write is retried until there is space, and Health reports
//     ErrFull meanwhile. So it is with a shortage of file descriptors. A failed sync is never retried.
//   - Pebble never sees a failed write, and never ends the process. The goroutine that met the
//     failure blocks forever, so callers that must return use Health.RunUnlessFailed.
package disk

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// ErrDamaged reports stored bytes that are corrupt or missing.
var ErrDamaged = fault.New(wire.CodeStorageFailed, "stored data is damaged")

// DB is an open Pebble database. Once a write has failed, a call that writes may never return: see Health.
type DB struct {
	Reader
	Pebble *pebble.DB
	lock   *pebble.Lock
	health *Health
	views  views
	files  vfs.FS
	dir    string
}

// Options say where a database is, and how many bytes of memory it may use.
type Options struct {
	FS                      vfs.FS
	Dir                     string
	CacheSize, MemTableSize int64
	// OpenFiles is the most tables that are kept open, or 0 for Pebble's default.
	OpenFiles int
}

// Open locks a folder, and opens or creates the database in it.
func Open(options Options, health *Health) (*DB, error) {
	if err := MakeFolder(options.FS, options.Dir); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(options.Dir, options.FS)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("another process is using it: %w", err)
	}
	settings := pebbleSettings(options, pebbleLogger{health})
	settings.FS, settings.Lock = guardedFS{options.FS, health}, lock
	db, err := pebble.Open(options.Dir, settings)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &DB{Reader: Reader{db}, Pebble: db, lock: lock, health: health, files: options.FS, dir: options.Dir, views: views{open: map[*View]struct{}{}}}, nil
}

func pebbleSettings(options Options, logger pebbleLogger) *pebble.Options {
	settings := &pebble.Options{
		// Pinned, so that upgrading Pebble never changes the format of the files.
		FormatMajorVersion:    pebble.FormatTableFormatV6,
		CacheSize:             options.CacheSize,
		MemTableSize:          uint64(options.MemTableSize),
		MaxOpenFiles:          options.OpenFiles,
		L0CompactionThreshold: 4,
		L0StopWritesThreshold: 24,
		Logger:                logger,
		// These two let Purge be rid of old logs and manifests.
		Cleaner:             neverReuse{},
		MaxManifestFileSize: 1,
		EventListener: &pebble.EventListener{
			// The read that met the damage fails; the default would end the process.
			DataCorruption:  func(info pebble.DataCorruptionInfo) { logger.Errorf("%s", info) },
			BackgroundError: func(err error) { logger.Errorf("%s", err) },
		},
	}
	for level := range settings.Levels {
		// A new key is looked for on disk before it is created, and a filter answers that from memory.
		settings.Levels[level].FilterPolicy = bloom.FilterPolicy(10)
		settings.Levels[level].Compression = func() *sstable.CompressionProfile { return sstable.SnappyCompression }
	}
	// Pebble never consults the last level's filters, and they would be a tenth of its size.
	settings.Levels[len(settings.Levels)-1].FilterPolicy = pebble.NoFilterPolicy
	return settings
}

// Close closes the database and unlocks its folder.
func (d *DB) Close() error {
	d.views.close()
	return errors.Join(d.Pebble.Close(), d.lock.Close())
}

// Commit writes and closes a batch. Batches reach the disk in the order of their commits.
func (d *DB) Commit(batch *pebble.Batch, options *pebble.WriteOptions) error {
	if err := d.health.Err(); err != nil {
		return err
	}
	if err := batch.Commit(options); err != nil {
		d.health.Fail(err)
		return err
	}
	d.views.outdate()
	return batch.Close()
}

// CommitUnlessStuck is Commit, but stops waiting if the disk fails or is full. The batch may still be
// written then.
func (d *DB) CommitUnlessStuck(batch *pebble.Batch, options *pebble.WriteOptions) error {
	if err := d.health.CheckWritable(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- d.Commit(batch, options) }()
	select {
	case err := <-done:
		return err
	case <-d.health.WhenFailed():
		return d.health.Err()
	case <-d.health.WhenFull():
		return ErrFull
	}
}

// Set adds a write to a batch. That can fail only if the batch is indexed, and ours are not.
func Set(batch *pebble.Batch, key, value []byte) { _ = batch.Set(key, value, nil) }

// Delete adds the deletion of a key to a batch.
func Delete(batch *pebble.Batch, key []byte) { _ = batch.Delete(key, nil) }

// DeleteRange adds the deletion of the keys from lower up to but not including upper to a batch.
func DeleteRange(batch *pebble.Batch, lower, upper []byte) { _ = batch.DeleteRange(lower, upper, nil) }

// pebbleLogger passes Pebble's messages to the store's log.
type pebbleLogger struct{ health *Health }

func (l pebbleLogger) Infof(format string, arguments ...any) {
	l.health.logger.Debug("pebble", "detail", fmt.Sprintf(format, arguments...))
}

func (l pebbleLogger) Errorf(format string, arguments ...any) {
	l.health.logger.Error("pebble", "detail", fmt.Sprintf(format, arguments...))
}

// Fatalf must not return. Pebble's own ends the process; this one fails the store and blocks forever.
func (l pebbleLogger) Fatalf(format string, arguments ...any) {
	l.health.Fail(fmt.Errorf(format, arguments...))
	select {}
}
