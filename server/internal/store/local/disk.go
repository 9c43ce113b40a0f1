package local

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

// errDamaged reports stored bytes that are corrupt or missing.
var errDamaged = fault.New(wire.CodeStorageFailed, "stored data is damaged")

// disk is an open Pebble database. Once a write has failed, a call that writes may never return: see Health.
type disk struct {
	reader
	db     *pebble.DB
	lock   *pebble.Lock
	health *health
}

// diskOptions say where a database is, and how many bytes of memory it may use.
type diskOptions struct {
	FS                      vfs.FS
	Dir                     string
	CacheSize, MemTableSize int64
}

// openDisk locks a folder, and opens or creates the database in it.
func openDisk(options diskOptions, health *health) (*disk, error) {
	if err := makeFolder(options.FS, options.Dir); err != nil {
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
	return &disk{reader: reader{db}, db: db, lock: lock, health: health}, nil
}

func pebbleSettings(options diskOptions, logger pebbleLogger) *pebble.Options {
	settings := &pebble.Options{
		// Pinned, so that upgrading Pebble never changes the files unasked.
		FormatMajorVersion:    pebble.FormatTableFormatV6,
		CacheSize:             options.CacheSize,
		MemTableSize:          uint64(options.MemTableSize),
		L0CompactionThreshold: 4,
		L0StopWritesThreshold: 24,
		Logger:                logger,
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

// close closes the database and unlocks its folder.
func (d *disk) close() error { return errors.Join(d.db.Close(), d.lock.Close()) }

// commit writes and closes a batch. Batches reach the disk in the order of their commits.
func (d *disk) commit(batch *pebble.Batch, options *pebble.WriteOptions) error {
	if err := d.health.err(); err != nil {
		return err
	}
	if err := batch.Commit(options); err != nil {
		d.health.fail(err)
		return err
	}
	return batch.Close()
}

// set adds a write to a batch. That can fail only if the batch is indexed, and ours are not.
func set(batch *pebble.Batch, key, value []byte) { _ = batch.Set(key, value, nil) }

// erase adds the deletion of a key to a batch.
func erase(batch *pebble.Batch, key []byte) { _ = batch.Delete(key, nil) }

// eraseRange adds the deletion of the keys from lower up to but not including upper to a batch.
func eraseRange(batch *pebble.Batch, lower, upper []byte) { _ = batch.DeleteRange(lower, upper, nil) }

// pebbleLogger passes Pebble's messages to the store's log.
type pebbleLogger struct{ health *health }

func (l pebbleLogger) Infof(format string, arguments ...any) {
	l.health.logger.Debug("pebble", "detail", fmt.Sprintf(format, arguments...))
}

func (l pebbleLogger) Errorf(format string, arguments ...any) {
	l.health.logger.Error("pebble", "detail", fmt.Sprintf(format, arguments...))
}

// Fatalf must not return. Pebble's own ends the process; this one fails the store and blocks forever.
func (l pebbleLogger) Fatalf(format string, arguments ...any) {
	l.health.fail(fmt.Errorf(format, arguments...))
	select {}
}
