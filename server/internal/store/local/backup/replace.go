package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/server/internal/store/local/disk"
)

const draftSuffix = ".restoring"

// ErrOccupied is returned if the folder holds data and replace is not set.
var ErrOccupied = errors.New("the folder already holds data")

// ReplaceFolder has build fill a draft folder beside dir, and renames the draft to dir if build succeeds.
// If dir holds anything, replace must be set, and the old folder is moved to the path returned.
func ReplaceFolder(files vfs.FS, dir string, replace bool, build func(draft string) error) (aside string, err error) {
	draft := dir + draftSuffix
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
	if err = errors.Join(build(draft), checkUnused(files, dir)); err != nil {
		return "", errors.Join(err, files.RemoveAll(draft))
	}
	names, _ = files.List(dir)
	if len(names) == 0 {
		err = files.RemoveAll(dir)
	} else {
		aside = dir + ".replaced-" + time.Now().UTC().Format("20060102T150405.000")
		err = files.Rename(dir, aside)
	}
	if err == nil {
		err = files.Rename(draft, dir)
	}
	return aside, errors.Join(err, disk.SyncFolder(files, files.PathDir(dir)))
}

// CheckNotRestoring fails if a restore into dir was interrupted. Opening dir would create an empty store
// in its place.
func CheckNotRestoring(files vfs.FS, dir string) error {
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
