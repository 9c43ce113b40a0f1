package local

import (
	"context"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
)

// ViewBitmap implements store.Store.
func (s *Store) ViewBitmap(_ context.Context, key string, use func(*bitmap.Bitmap)) error {
	return s.durably(func(tx *Tx) (err error) {
		view := func() error {
			var c cell
			tx.open(&c, public, key, toRead)
			if !c.servesAsBitmap() {
				return store.WrongType(key, store.Bitmap)
			} else if !tx.missedCache || !tx.peeking {
				use(c.bitString().bits)
			}
			return nil
		}
		tx.Want(key)
		if tx.Peek(func() { err = view() }) {
			return err
		}
		return tx.run(public, nil, false, view)
	})
}

// Bits implements store.Store.
func (s *Store) Bits(_ context.Context, id uint32, keys ...string) ([]bool, error) {
	set := make([]bool, len(keys))
	return set, s.view(public, keys, toDescribe, func(i int, c *cell) error {
		if !c.servesAsBitmap() {
			return store.WrongType(c.key, store.Bitmap)
		} else if c.large == nil || c.large.bits != nil {
			set[i] = c.string().Bit(id)
			return nil
		}
		_, err := s.disk.Get(chunkKey(s.space(public), c.key, id>>chunkShift), func(encoded []byte) error {
			part, err := bitmap.ParsePortable(encoded)
			set[i] = err == nil && part.Get(id)
			return err
		})
		return err
	})
}
