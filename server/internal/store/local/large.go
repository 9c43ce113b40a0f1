package local

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local/disk"
)

// A large bitmap is kept in chunks of four containers, so that one changed bit rewrites at most
// 32 kB, and a bitmap spread over all ids has 16,384 of them.
const (
	chunkShift = store.ChunkShift
	chunkCount = 1 << (32 - chunkShift)
	chunkBytes = 1 << chunkShift / 8

	// largeOverhead is about what a largeBits and its place in the shard's map take.
	largeOverhead = 320
)

// head is what is known of a large bitmap without reading a chunk.
type head struct {
	// size is about the memory that all the chunks would take.
	length, count, size uint64
	// id names the chunks on disk. It is 0 for a bitmap from format 1, whose key names them.
	id uint64
	// present has the numbers of the chunks that may hold a bit. It is replaced, and never changed.
	present *bitmap.Bitmap
}

// largeBits is a bitmap that is too large to be parsed for every operation: its head, and the chunks that
// are in memory or have unsaved changes. The disk has the rest.
type largeBits struct {
	head
	// prefix starts the chunks' keys on disk.
	prefix []byte
	// chunks ascend by number, and held is the memory that they point to.
	chunks []chunk
	held   int
	// generation rises with each snapshot. A chunk from another generation is copied before it is changed.
	generation atomic.Uint32
	// used lets the chunks survive one pass of eviction.
	used atomic.Bool
	// edits counts the changes to the bits.
	edits uint64
	// stored says that the disk has, or is being given, all but the unsaved changes. staged says that
	// it has them under a staging marker, because no head on disk names them yet.
	stored, staged bool
	// published says that it is or was in the table, and accounted is its part of the shard's largeBytes.
	published bool
	accounted int
	// fork is set on a private copy.
	fork *fork
}

func newLargeBits(length uint64) *largeBits {
	return &largeBits{head: head{length: length, id: rand.Uint64() | 1, present: new(bitmap.Bitmap)}}
}

// largeOf copies a bit string into chunks.
func largeOf(b bitString) *largeBits {
	l := newLargeBits(b.length)
	for number := range store.ChunksOf(b.bits) {
		l.appendChunk(number, sliceChunk(b.bits, number))
	}
	return l
}

// appendChunk adds an unsaved chunk, above the others, to a bitmap that nobody else has yet.
func (l *largeBits) appendChunk(number uint32, bits *bitmap.Bitmap) {
	l.present.Set(number)
	l.count += bits.Count()
	l.size += uint64(bits.MemorySize())
	l.setChunk(chunk{number: uint16(number), bits: bits, unsaved: &unsaved{whole: true, added: int64(bits.Count())}}, 0)
}

// locate tells a bitmap where its chunks are on disk, unless it knows.
func (l *largeBits) locate(space uint32, key string) {
	if l != nil && l.prefix == nil {
		l.prefix = chunkPrefix(space, key, l.id)
	}
}

func (l *largeBits) memorySize() int {
	return largeOverhead + l.present.MemorySize() + cap(l.chunks)*int(unsafe.Sizeof(chunk{})) + l.held
}

// sliceChunk copies one chunk out of a bitmap.
func sliceChunk(bits *bitmap.Bitmap, number uint32) *bitmap.Bitmap {
	return bits.Slice(uint64(number)<<chunkShift, uint64(number+1)<<chunkShift)
}

func (h *head) appendTo(dst []byte) []byte {
	for _, number := range []uint64{h.length, h.count, h.size, h.id} {
		dst = appendNumber(dst, number)
	}
	return h.present.AppendPortable(dst)
}

func parseHead(data []byte) (*largeBits, error) {
	l := &largeBits{stored: true}
	data, err := cutNumbers(data, &l.length, &l.count, &l.size)
	if err != nil || l.length > MaxLength {
		return nil, disk.ErrDamaged
	}
	if len(data) == 0 { // format 1 ends here
		l.present = new(bitmap.Bitmap)
		l.present.SetRange(0, (l.length+chunkBytes-1)/chunkBytes)
		return l, nil
	}
	if l.id, data, err = cutNumber(data); err == nil {
		l.present, err = bitmap.ParsePortable(data)
	}
	if err != nil || l.present.CountRange(0, chunkCount) != l.present.Count() {
		return nil, disk.ErrDamaged
	}
	return l, nil
}

// appendChunks encodes a new bitmap, all of whose chunks are in memory, for effectChunks.
func (l *largeBits) appendChunks(dst []byte, deadline int64) []byte {
	dst = appendNumber(appendNumber(slices.Grow(dst, int(l.size)), uint64(deadline)), l.length)
	for _, c := range l.chunks {
		dst = c.bits.AppendPortable(appendNumber(dst, uint64(c.bits.PortableSize())))
	}
	return dst
}

func parseChunks(data []byte) (value, error) {
	var deadline, length, next uint64
	data, err := cutNumbers(data, &deadline, &length)
	if err != nil || length > MaxLength {
		return value{}, disk.ErrDamaged
	}
	l := newLargeBits(length)
	for len(data) > 0 {
		var encoded []byte
		if encoded, data, err = cutSized(data); err != nil {
			return value{}, err
		}
		bits, err := bitmap.ParsePortable(encoded)
		if err != nil {
			return value{}, disk.ErrDamaged
		}
		part := partOfBits(bits)
		if part < 0 || uint64(part) < next {
			return value{}, disk.ErrDamaged
		}
		l.appendChunk(uint32(part), bits)
		next = uint64(part) + 1
	}
	return value{kind: kindLargeBits, deadline: int64(deadline), large: l}, nil
}
