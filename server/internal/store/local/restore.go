package local

import (
	"errors"
	"io"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrOccupied is returned by Restore if the folder holds data and replace is not set.
var ErrOccupied = errOccupied

// Restore builds a store in dir from a backup. It touches what is there only once the whole backup
// has been verified. With replace, that is moved aside, to the folder that it returns.
func Restore(dir string, source io.Reader, replace bool) (aside string, err error) {
	return replaceFolder(vfs.Default, dir, replace, func(draft string) error {
		return buildFromBackup(Options{Dir: draft, FS: vfs.Default}, source)
	})
}

func buildFromBackup(options Options, source io.Reader) error {
	budget, _ := divide(0)
	health := newHealth(slog.New(slog.DiscardHandler))
	if err := health.guardWhileRoom(func() error {
		db, log, err := openFiles(options, budget, health)
		if err != nil {
			return err
		}
		return errors.Join(loadBackup(db, log, source), log.close(), db.close())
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

func loadBackup(db *disk, log *logFiles, source io.Reader) error {
	batch := db.db.NewBatch()
	err := readBackup(source, log.writeGroup, func(key, value []byte) error {
		set(batch, key, value)
		if batch.Len() < writeBackBatchSize {
			return nil
		}
		full := batch
		batch = db.db.NewBatch()
		return db.commit(full, pebble.NoSync)
	})
	if err != nil {
		return err
	}
	return errors.Join(db.commit(batch, pebble.Sync), db.db.Flush())
}
