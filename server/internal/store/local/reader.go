package local

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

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

// isEmpty reports whether there is no key from lower up to but not including upper.
func (r reader) isEmpty(lower, upper []byte) (empty bool, err error) {
	empty = true
	err = r.each(lower, upper, func(_, _ []byte) (bool, error) {
		empty = false
		return false, nil
	})
	return empty, err
}

// snapshot returns a view of the database as it is now, and a function that releases it.
func (d *disk) snapshot() (view reader, release func()) {
	snapshot := d.db.NewSnapshot()
	return reader{snapshot}, func() { d.closeSnapshot(snapshot) }
}

// closeSnapshot does not wait on a full or failed disk. Pebble may then be stuck holding its manifest
// lock, which closing a snapshot needs, and the backup would keep the store from closing.
func (d *disk) closeSnapshot(snapshot *pebble.Snapshot) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = snapshot.Close() // it never fails
	}()
	select {
	case <-closed:
	case <-d.health.whenFailed():
	case <-d.health.whenFull():
	}
}
