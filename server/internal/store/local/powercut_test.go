package local

import (
	"math/rand/v2"
	"os"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// seeds is how many cases to try: few in CI, and many in `make soak`.
func seeds(short, long uint64) uint64 {
	if os.Getenv("HEADCOUNT_SOAK") == "1" {
		return long
	}
	return short
}

// powerCut is a file system that loses power at its k-th write, and fails that one and all later.
type powerCut struct {
	vfs.FS
	injector errorfs.Injector
	// left counts down the writes before the cut.
	left atomic.Int64
	// survivor delivers what the disk holds afterwards.
	survivor chan *vfs.MemFS
}

func cutPowerAt(files *vfs.MemFS, k int64, seed uint64) *powerCut {
	cut := &powerCut{survivor: make(chan *vfs.MemFS, 1)}
	cut.left.Store(k)
	cut.injector = errorfs.InjectorFunc(func(op errorfs.Op) error {
		if !isWrite(op) {
			return nil
		}
		switch left := cut.left.Add(-1); {
		case left > 0:
			return nil
		case left == 0:
			random := rand.New(rand.NewPCG(seed, 0))
			cut.survivor <- files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(3) * 50, RNG: random})
		}
		return errorfs.ErrInjected
	})
	cut.FS = errorfs.Wrap(files, cut.injector)
	return cut
}

func isWrite(op errorfs.Op) bool {
	return op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose
}

// failOnceAt fails the k-th write and no other. The power stays on.
func failOnceAt(files *vfs.MemFS, k int64) *powerCut {
	cut := &powerCut{}
	cut.left.Store(k)
	cut.injector = errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isWrite(op) && cut.left.Add(-1) == 0 {
			return errorfs.ErrInjected
		}
		return nil
	})
	cut.FS = errorfs.Wrap(files, cut.injector)
	return cut
}

// hasBegun says that an ack no longer counts: a sync that was under way may end after the cut.
func (p *powerCut) hasBegun() bool { return p.left.Load() <= 0 }

// ReuseForWrite wraps the file, as errorfs does not.
func (p *powerCut) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := p.FS.ReuseForWrite(oldName, newName, category)
	if err != nil {
		return nil, err
	}
	return errorfs.WrapFile(file, p.injector), nil
}
