package redis

import (
	"context"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	chunkBytes = 1 << store.ChunkShift / 8
	// outlinesAtOnce is few, because an outline reads all of its key and the engine's writers wait for it.
	outlinesAtOnce = 16
)

// bitmaps reads chunks from the engine as they are asked for.
type bitmaps struct {
	store    *Store
	keys     []string
	outlines []outline
	chunks   []uint32
	empty    bitmap.Bitmap
}

// outline is a bitmap's count, and the numbers of the chunks that have its bits.
type outline struct {
	count  uint64
	chunks bitmap.Bitmap
}

// Bitmaps implements store.Store. The engine has no snapshots, so this fixes only each key's type, its
// count and which of its chunks have bits. Read then gets each such chunk whole, as it is at that time.
// A bit that nobody changes meanwhile is read correctly, and any other may be read either way. So the
// chunks need not add up to Count, and a reader may see a part of a batch.
func (s *Store) Bitmaps(ctx context.Context, keys ...string) (store.Bitmaps, error) {
	b := &bitmaps{store: s, keys: slices.Clone(keys), outlines: make([]outline, len(keys))}
	var all bitmap.Bitmap
	for from := 0; from < len(keys); from += outlinesAtOnce {
		build := func(i int) *request { return outlineScript.call([]string{keys[from+i]}, chunkBytes) }
		err := s.each(ctx, min(outlinesAtOnce, len(keys)-from), build, func(i int, r *request) error {
			err := b.outlines[from+i].parse(r)
			all.Merge(&b.outlines[from+i].chunks)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	b.chunks = slices.Collect(all.All())
	return b, nil
}

func (o *outline) parse(r *request) error {
	if r.isWrongType() {
		return store.WrongType(r.key, store.Bitmap)
	}
	fields, _ := r.reply.([]any)
	if len(fields) == 0 {
		return errReply
	}
	count, _ := fields[0].(int64)
	o.count = uint64(count)
	for _, field := range fields[1:] {
		chunk, _ := field.(int64)
		o.chunks.Set(uint32(chunk))
	}
	return nil
}

func (b *bitmaps) Chunks() []uint32     { return b.chunks }
func (b *bitmaps) Count(key int) uint64 { return b.outlines[key].count }
func (b *bitmaps) Close()               {}

func (b *bitmaps) Read(ctx context.Context, chunk uint32, from, to int) ([]*bitmap.Bitmap, error) {
	parts, present := make([]*bitmap.Bitmap, to-from), []int{}
	for i := range parts {
		parts[i] = &b.empty
		if b.outlines[from+i].chunks.Get(chunk) {
			present = append(present, i)
		}
	}
	offset := uint64(chunk) * chunkBytes
	build := func(i int) *request { return command("getrange", b.keys[from+present[i]], offset, offset+chunkBytes-1) }
	var flat []byte
	return parts, b.store.each(ctx, len(present), build, func(i int, r *request) error {
		if r.isWrongType() {
			return store.WrongType(r.key, store.Bitmap)
		}
		flat = append(flat[:0], r.text()...)
		parts[present[i]] = new(bitmap.Bitmap)
		parts[present[i]].WriteBytes(flat, offset)
		return nil
	})
}
