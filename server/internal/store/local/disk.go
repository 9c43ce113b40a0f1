package local

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

var errDamaged = fault.New(wire.CodeStorageFailed, "stored data is damaged")

// disk is Pebble and the journal's files. Once a write has failed, a call that writes may never return: see health.
type disk struct {
	reader
	db     *pebble.DB
	log    *logFiles
	lock   *pebble.Lock
	health *health
}

func openDisk(options Options, budget budget, health *health) (*disk, error) {
	if err := makeFolder(options.FS, options.Dir); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(options.Dir, options.FS)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("another process is using it: %w", err)
	}
	settings := pebbleSettings(budget, health)
	settings.FS, settings.Lock = guardedFS{options.FS, health}, lock
	d := &disk{lock: lock, health: health}
	if d.db, err = pebble.Open(options.Dir, settings); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	d.source = d.db
	if err = d.checkFormat(); err == nil {
		d.log, err = openLogFiles(options.FS, options.FS.PathJoin(options.Dir, "journal"))
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// makeFolder creates a folder and any parents so that they outlast a power cut.
func makeFolder(files vfs.FS, path string) error {
	parent := files.PathDir(path)
	if _, err := files.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(files, parent); err != nil {
		return err
	}
	if err := files.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return syncFolder(files, parent)
}

func syncFolder(files vfs.FS, path string) error {
	folder, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func pebbleSettings(budget budget, health *health) *pebble.Options {
	settings := &pebble.Options{
		// Pinned, so that upgrading Pebble never changes the files unasked.
		FormatMajorVersion:    pebble.FormatTableFormatV6,
		CacheSize:             budget.cache,
		MemTableSize:          uint64(budget.memtable),
		L0CompactionThreshold: 4,
		L0StopWritesThreshold: 24,
		Logger:                health,
		EventListener: &pebble.EventListener{
			// The read that met the damage fails; the default would end the process.
			DataCorruption:  func(info pebble.DataCorruptionInfo) { health.Errorf("%s", info) },
			BackgroundError: func(err error) { health.Errorf("%s", err) },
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

func (d *disk) checkFormat() error {
	found, err := d.get(formatKey, func(value []byte) error {
		if string(value) != strconv.Itoa(formatVersion) {
			return fmt.Errorf("it has format version %.20s, and this Headcount reads version %d: use a newer Headcount", value, formatVersion)
		}
		return nil
	})
	if found || err != nil {
		return err
	}
	if empty, err := d.isEmpty(nil, nil); err != nil {
		return err
	} else if !empty {
		return errors.New("it holds a database that is not Headcount's")
	}
	batch := d.db.NewBatch()
	set(batch, formatKey, []byte(strconv.Itoa(formatVersion)))
	return d.commit(batch, pebble.Sync)
}

func (d *disk) close() error { return errors.Join(d.db.Close(), d.lock.Close()) }

// reader is Pebble, or a snapshot of it.
type reader struct{ source pebble.Reader }

// get shows use the value of key, which is valid only during the call.
func (r reader) get(key []byte, use func(value []byte) error) (found bool, err error) {
	value, closer, err := r.source.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, nameDamage(err)
	}
	return true, errors.Join(use(value), closer.Close())
}

// each visits the pairs from lower up to but not including upper, while visit returns true.
func (r reader) each(lower, upper []byte, visit func(key, value []byte) (more bool, err error)) error {
	iterator, err := r.source.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	for more := iterator.First(); more; more = more && err == nil && iterator.Next() {
		var value []byte
		if value, err = iterator.ValueAndErr(); err == nil {
			more, err = visit(iterator.Key(), value)
		}
	}
	return errors.Join(nameDamage(err), nameDamage(iterator.Close()))
}

// nameDamage lets a caller hear that data is damaged. Only the log gets Pebble's details, which hold paths.
func nameDamage(err error) error {
	if err != nil && pebble.IsCorruptionError(err) {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return err
}

func (d *disk) isEmpty(lower, upper []byte) (empty bool, err error) {
	empty = true
	err = d.each(lower, upper, func(_, _ []byte) (bool, error) {
		empty = false
		return false, nil
	})
	return empty, err
}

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

// Adding to a batch can fail only if the batch is indexed, and ours are not.

func set(batch *pebble.Batch, key, value []byte)          { _ = batch.Set(key, value, nil) }
func erase(batch *pebble.Batch, key []byte)               { _ = batch.Delete(key, nil) }
func eraseRange(batch *pebble.Batch, lower, upper []byte) { _ = batch.DeleteRange(lower, upper, nil) }
