package local

import (
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store/local/disk"
)

// A large bitmap is stored in chunks of four containers, so that one changed bit rewrites at most
// 32 kB, and a bitmap spread over all ids has 16,384 of them.
const (
	chunkShift = 18
	chunkCount = 1 << (32 - chunkShift)
)

// largeBits is a bitmap that is too large to be parsed for every operation.
type largeBits struct {
	bitString
	// saved says that the disk's chunks are this bitmap's, except those in dirtyChunks.
	saved       bool
	dirtyChunks bitmap.Bitmap
	// accounted is this bitmap's part of its shard's largeBytes.
	accounted int
	// headCount and headSize stand in for bits when only the head has been read.
	headCount, headSize uint64
}

// largeOverhead is about what the struct and its place in the shard's map take.
const largeOverhead = 256

func (l *largeBits) memorySize() int {
	if l.bits == nil {
		return int(l.headSize)
	}
	return l.bits.MemorySize() + largeOverhead
}

func (l *largeBits) count() uint64 {
	if l.bits == nil {
		return l.headCount
	}
	return l.bits.Count()
}

// markDirty records that the chunks of the ids from first to last must be written back.
func (l *largeBits) markDirty(first, last uint32) {
	for chunk := first >> chunkShift; l.saved && chunk <= last>>chunkShift; chunk++ {
		l.dirtyChunks.Set(chunk)
	}
}

// chunksOf yields the chunks that hold any of bits.
func chunksOf(bits *bitmap.Bitmap) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for id, ok := bits.NextSet(0); ok && yield(id>>chunkShift); {
			id, ok = bits.NextSet(uint64(id>>chunkShift+1) << chunkShift)
		}
	}
}

func (l *largeBits) appendHead(dst []byte) []byte {
	return appendNumber(appendNumber(appendNumber(dst, l.length), l.count()), uint64(l.memorySize()))
}

func parseHead(data []byte) (*largeBits, error) {
	l := &largeBits{saved: true}
	_, err := cutNumbers(data, &l.length, &l.headCount, &l.headSize)
	return l, err
}

// saveChunks adds what the disk lacks to a batch, from which the caller has cleared any chunks
// of an earlier value.
func (l *largeBits) saveChunks(batch *pebble.Batch, space uint32, key string) {
	chunks := l.dirtyChunks.All()
	if !l.saved {
		chunks = chunksOf(l.bits)
	}
	var encoded []byte
	for chunk := range chunks {
		part := l.bits.Slice(uint64(chunk)<<chunkShift, uint64(chunk+1)<<chunkShift)
		if part.Count() == 0 {
			disk.Delete(batch, chunkKey(space, key, chunk))
			continue
		}
		encoded = part.AppendPortable(encoded[:0])
		disk.Set(batch, chunkKey(space, key, chunk), encoded)
	}
	l.saved, l.dirtyChunks = true, bitmap.Bitmap{}
}

func (l *largeBits) loadChunks(db *disk.DB, space uint32, key string) error {
	l.bits = new(bitmap.Bitmap)
	err := db.Each(chunkKey(space, key, 0), chunkKey(space, key, chunkCount), func(_, encoded []byte) (bool, error) {
		part, err := bitmap.ParsePortable(encoded)
		if err != nil {
			return false, disk.ErrDamaged
		}
		l.bits.Merge(part)
		return true, nil
	})
	if err == nil && l.bits.Count() != l.headCount {
		return disk.ErrDamaged
	}
	return err
}
