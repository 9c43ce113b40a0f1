package disk

import (
	"errors"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// MakeFolder creates a folder and any parents, and syncs them so that they survive a power cut.
func MakeFolder(files vfs.FS, path string) error {
	parent := files.PathDir(path)
	if _, err := files.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := MakeFolder(files, parent); err != nil {
		return err
	}
	if err := files.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return SyncFolder(files, parent)
}

// SyncFolder makes the creation, renaming and removal of a folder's files durable.
func SyncFolder(files vfs.FS, path string) error {
	folder, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
