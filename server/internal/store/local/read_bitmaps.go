package local

import (
	"context"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
)

// copiedBitmaps is a snapshot that holds a copy of every chunk.
type copiedBitmaps struct {
	parts  []map[uint32]*bitmap.Bitmap
	counts []uint64
	chunks []uint32
	empty  bitmap.Bitmap
}

// Bitmaps implements store.Store.
func (s *Store) Bitmaps(_ context.Context, keys ...string) (store.Bitmaps, error) {
	b := &copiedBitmaps{parts: make([]map[uint32]*bitmap.Bitmap, len(keys)), counts: make([]uint64, len(keys))}
	var chunks bitmap.Bitmap
	err := s.view(public, keys, toRead, func(i int, c *cell) error {
		if !c.servesAsBitmap() {
			return store.WrongType(c.key, store.Bitmap)
		}
		bits := c.bitString().bits
		b.parts[i], b.counts[i] = map[uint32]*bitmap.Bitmap{}, bits.Count()
		for chunk := range store.ChunksOf(bits) {
			b.parts[i][chunk] = bits.Slice(uint64(chunk)<<store.ChunkShift, uint64(chunk+1)<<store.ChunkShift)
			chunks.Set(chunk)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	b.chunks = slices.Collect(chunks.All())
	return b, nil
}

func (b *copiedBitmaps) Chunks() []uint32     { return b.chunks }
func (b *copiedBitmaps) Count(key int) uint64 { return b.counts[key] }
func (b *copiedBitmaps) Close()               {}

func (b *copiedBitmaps) Read(_ context.Context, chunk uint32, from, to int) ([]*bitmap.Bitmap, error) {
	parts := make([]*bitmap.Bitmap, to-from)
	for i := range parts {
		if parts[i] = b.parts[from+i][chunk]; parts[i] == nil {
			parts[i] = &b.empty
		}
	}
	return parts, nil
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
