package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const draftSuffix = ".restoring"

// ErrOccupied is the refusal to restore over a store unasked.
var ErrOccupied = errors.New("the folder already holds data")

// Restore builds a store in dir from a backup. It touches what is there only once the whole backup
// has proved sound. With replace, that is moved aside, to the folder that it returns.
func Restore(dir string, backup io.Reader, replace bool) (aside string, err error) {
	files, draft := vfs.Default, dir+draftSuffix
	names, err := files.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	} else if len(names) > 0 && !replace {
		return "", ErrOccupied
	} else if err := checkUnused(files, dir); err != nil {
		return "", err
	}
	if err := checkUnused(files, draft); err != nil {
		return "", err
	} else if err := files.RemoveAll(draft); err != nil {
		return "", err
	}
	if err = errors.Join(build(files, draft, backup), checkUnused(files, dir)); err != nil {
		return "", errors.Join(err, files.RemoveAll(draft))
	}
	if names, _ = files.List(dir); len(names) == 0 {
		err = files.RemoveAll(dir)
	} else {
		aside = dir + ".replaced-" + time.Now().UTC().Format("20060102T150405.000")
		err = files.Rename(dir, aside)
	}
	if err == nil {
		err = files.Rename(draft, dir)
	}
	return aside, errors.Join(err, syncFolder(files, files.PathDir(dir)))
}

// checkNotRestoring keeps a start from making an empty store where a restore was to put one.
func checkNotRestoring(files vfs.FS, dir string) error {
	if names, _ := files.List(dir); len(names) == 0 {
		if _, err := files.Stat(dir + draftSuffix); err == nil {
			return fmt.Errorf("a restore into %s has not finished: run it again, or delete %[1]s%s to start empty", dir, draftSuffix)
		}
	}
	return nil
}

func checkUnused(files vfs.FS, dir string) error {
	if names, _ := files.List(dir); len(names) == 0 {
		return nil
	}
	lock, err := pebble.LockDirectory(dir, files)
	if err != nil {
		return fmt.Errorf("another process is using %s: %w", dir, err)
	}
	return lock.Close()
}

func build(files vfs.FS, dir string, backup io.Reader) error {
	options := Options{Dir: dir, FS: files}
	budget, _ := divide(0)
	health := newHealth(slog.New(slog.DiscardHandler))
	if err := health.guardWhileRoom(func() error {
		d, err := openDisk(options, budget, health)
		if err != nil {
			return err
		}
		return errors.Join(d.fill(backup), d.log.close(), d.close())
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

func (d *disk) fill(backup io.Reader) error {
	batch := d.db.NewBatch()
	err := readBackup(backup, func(kind byte, name, value []byte) (err error) {
		if kind == itemGroup {
			end, _, _ := cutPosition(name)
			return d.log.write(end, [][]byte{make([]byte, groupHeaderSize), value})
		}
		if set(batch, name, value); batch.Len() >= writeBackBatchSize {
			err, batch = d.commit(batch, pebble.NoSync), d.db.NewBatch()
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(d.commit(batch, pebble.Sync), d.db.Flush())
}
