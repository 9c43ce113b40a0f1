package disk

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// guardedFS hides failed writes from Pebble, which would panic in its own goroutines on some of them.
// Instead the store fails, and the goroutine that met the error blocks forever. Whatever needs a file
// descriptor waits for one, since even a failed read would fail the write-back that made it.
type guardedFS struct {
	vfs.FS
	health *Health
}

type guardedFile struct {
	vfs.File
	health *Health
}

func (g guardedFS) open(attempt func() (vfs.File, error)) (vfs.File, error) {
	file := guardedFile{health: g.health}
	g.health.mustWrite(func() (err error) {
		file.File, err = attempt()
		return err
	})
	return file, nil
}

func (g guardedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Pebble creates a marker that names its new manifest before it has synced the folder, so a power
	// cut could keep the one and lose the other.
	if strings.HasPrefix(g.PathBase(name), "marker.") {
		g.health.mustSync(func() error { return SyncFolder(g, g.PathDir(name)) })
	}
	return g.open(func() (vfs.File, error) { return g.FS.Create(name, category) })
}

func (g guardedFS) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.open(func() (vfs.File, error) { return g.FS.ReuseForWrite(oldName, newName, category) })
}

func (g guardedFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	return withDescriptor(g.health, func() (vfs.File, error) { return g.FS.Open(name, options...) })
}

func (g guardedFS) List(folder string) ([]string, error) {
	return withDescriptor(g.health, func() ([]string, error) { return g.FS.List(folder) })
}

func withDescriptor[T any](health *Health, attempt func() (T, error)) (result T, err error) {
	err = health.RetryWhileFull(func() (err error) {
		result, err = attempt()
		return err
	})
	return result, err
}

func (g guardedFS) OpenDir(name string) (vfs.File, error) {
	directory, err := withDescriptor(g.health, func() (vfs.File, error) { return g.FS.OpenDir(name) })
	if err != nil {
		return nil, err
	}
	return guardedFile{directory, g.health}, nil
}

func (g guardedFS) Rename(oldName, newName string) error {
	g.health.mustWrite(func() error { return g.FS.Rename(oldName, newName) })
	return nil
}

func (g guardedFS) Unwrap() vfs.FS { return g.FS }

func (g guardedFile) Write(data []byte) (written int, _ error) {
	g.health.mustWrite(func() error {
		more, err := g.File.Write(data[written:])
		written += more
		return err
	})
	return written, nil
}

func (g guardedFile) Sync() error {
	g.health.mustSync(g.File.Sync)
	return nil
}

func (g guardedFile) SyncData() error {
	g.health.mustSync(g.File.SyncData)
	return nil
}

func (g guardedFile) SyncTo(length int64) (fullSync bool, _ error) {
	g.health.mustSync(func() (err error) {
		fullSync, err = g.File.SyncTo(length)
		return err
	})
	return fullSync, nil
}
