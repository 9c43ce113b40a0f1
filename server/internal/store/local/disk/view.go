package disk

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

var errClosed = fault.New(wire.CodeBusy, "the server is stopping")

// View is the database as it was after some commit. All who ask for one before the next commit share it.
// Unlike a Snapshot, it may outlive the database: its reads then fail.
type View struct {
	views    *views
	snapshot *pebble.Snapshot
	// holders counts the database too, while this is its current view.
	holders atomic.Int64
	closed  chan struct{}
}

type views struct {
	mutex   sync.Mutex
	current *View
	open    map[*View]struct{}
	// closeLock is shared by those who use a view, and guards closed.
	closeLock sync.RWMutex
	closed    bool
}

// View returns a view that has every commit which has returned. The caller must release it.
func (d *DB) View() *View {
	all := &d.views
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.current == nil {
		all.current = (&View{views: all, snapshot: d.Pebble.NewSnapshot(), closed: make(chan struct{})}).Retain()
		all.open[all.current] = struct{}{}
	}
	return all.current.Retain()
}

// Retain adds a holder, who must release the view too.
func (v *View) Retain() *View {
	v.holders.Add(1)
	return v
}

// Release never waits, though Pebble may be stuck on a bad disk.
func (v *View) Release() {
	if v.holders.Add(-1) == 0 {
		go v.close()
	}
}

// Get is Reader.Get.
func (v *View) Get(key []byte, use func(value []byte) error) (found bool, err error) {
	v.views.closeLock.RLock()
	defer v.views.closeLock.RUnlock()
	if v.views.closed {
		return false, errClosed
	}
	return Reader{v.snapshot}.Get(key, use)
}

func (v *View) close() {
	all := v.views
	all.closeLock.RLock()
	defer all.closeLock.RUnlock()
	if !all.closed {
		_ = v.snapshot.Close() // it never fails
		all.mutex.Lock()
		delete(all.open, v)
		all.mutex.Unlock()
		close(v.closed)
	}
}

// outdate follows a commit.
func (all *views) outdate() {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.current != nil {
		all.current.Release()
		all.current = nil
	}
}

// waitForOpen returns once the views that are open now have been released.
func (all *views) waitForOpen(ctx context.Context) error {
	all.outdate()
	all.mutex.Lock()
	open := slices.Collect(maps.Keys(all.open))
	all.mutex.Unlock()
	for _, view := range open {
		select {
		case <-view.closed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (all *views) close() {
	all.closeLock.Lock()
	defer all.closeLock.Unlock()
	all.closed = true
	for view := range all.open {
		_ = view.snapshot.Close() // it never fails
	}
}
