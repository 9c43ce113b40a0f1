package disk

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// Reader reads the database, or a snapshot of it.
type Reader struct{ source pebble.Reader }

// Get calls use with the value of key, which is valid only during the call.
func (r Reader) Get(key []byte, use func(value []byte) error) (found bool, err error) {
	value, closer, err := r.source.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, wrapCorruption(err)
	}
	return true, errors.Join(use(value), closer.Close())
}

// Each visits the pairs from lower up to but not including upper, while visit returns true.
func (r Reader) Each(lower, upper []byte, visit func(key, value []byte) (more bool, err error)) error {
	iterator, err := r.source.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	for valid := iterator.First(); valid; valid = iterator.Next() {
		var value []byte
		if value, err = iterator.ValueAndErr(); err != nil {
			break
		}
		var more bool
		if more, err = visit(iterator.Key(), value); err != nil || !more {
			break
		}
	}
	return errors.Join(wrapCorruption(err), wrapCorruption(iterator.Close()))
}

// wrapCorruption turns Pebble's corruption errors into ErrDamaged, which clients may see. Pebble's details
// hold paths, so only the log shows them.
func wrapCorruption(err error) error {
	if err != nil && pebble.IsCorruptionError(err) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// IsEmpty reports whether there is no key from lower up to but not including upper.
func (r Reader) IsEmpty(lower, upper []byte) (empty bool, err error) {
	empty = true
	err = r.Each(lower, upper, func(_, _ []byte) (bool, error) {
		empty = false
		return false, nil
	})
	return empty, err
}

// Snapshot is View for one who reads ranges, and keeps the database open until release.
func (d *DB) Snapshot() (snapshot Reader, release func()) {
	view := d.View()
	return Reader{view.snapshot}, view.Release
}
