package local

import (
	"cmp"
	"errors"
	"io"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/server/internal/store/local/backup"
	"github.com/headcount/headcount/server/internal/store/local/disk"
	"github.com/headcount/headcount/server/internal/store/local/journal"
)

// ErrOccupied is returned by Restore if the folder holds data and replace is not set.
var ErrOccupied = backup.ErrOccupied

// Restore builds a store in dir from a backup. It touches what is there only once the whole backup
// has been verified. With replace, that is moved aside, to the folder that it returns. Memory is the
// budget of the whole process. With 0 it uses the least, and leaves Go's memory limit alone.
func Restore(dir string, source io.Reader, replace bool, memory int64) (aside string, err error) {
	return backup.ReplaceFolder(vfs.Default, dir, replace, func(draft string) error {
		return buildFromBackup(Options{Dir: draft, FS: vfs.Default, Memory: cmp.Or(memory, minMemory), OwnsProcess: memory != 0}, source)
	})
}

func buildFromBackup(options Options, source io.Reader) error {
	budget, err := newBudget(options.Memory)
	if err != nil {
		return err
	}
	health := disk.NewHealth(slog.New(slog.DiscardHandler))
	if err := health.RunUnlessFull(func() error {
		db, log, err := openFiles(options, budget, health)
		if err != nil {
			return err
		}
		return errors.Join(loadBackup(db, log, source), log.Close(), db.Close())
	}); err != nil {
		return err
	}
	// Opening checks the format's version and replays the journal.
	restored, err := Open(options)
	if err != nil {
		return err
	}
	return restored.Close()
}

func loadBackup(db *disk.DB, log *journal.Log, source io.Reader) error {
	batch := db.Pebble.NewBatch()
	err := backup.Read(source, log.WriteGroup, func(key, value []byte) error {
		disk.Set(batch, key, value)
		if batch.Len() < writeBackBatchSize {
			return nil
		}
		full := batch
		batch = db.Pebble.NewBatch()
		return db.Commit(full, pebble.NoSync)
	})
	if err != nil {
		return err
	}
	return errors.Join(db.Commit(batch, pebble.Sync), db.Pebble.Flush())
}
