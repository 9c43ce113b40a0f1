package store

import (
	"context"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/headcount/headcount/core/bitmap"
)

// ChunkShift says that a chunk is 2^18 ids: four Roaring containers, and at most 32 KiB. Chunk n
// has the ids whose high bits are n.
const ChunkShift = 18

// Bitmaps is a snapshot of some bitmaps, which is read a chunk at a time so that a query's memory
// does not grow with their size. A key is named by its place among those that Keys.Bitmaps was given.
//
// In a store that is not Traits.Shared, later writes do not show in it. In one that is, each chunk
// of a key is whole but may be newer than the snapshot, so two reads of it may differ.
type Bitmaps interface {
	// Chunks returns, in ascending order, the numbers of the chunks in which any of the keys may have
	// a bit. The slice is lent.
	Chunks() []uint32
	// Count returns how many bits of a key are set, without reading its chunks.
	Count(key int) uint64
	// Read returns one chunk of each of keys[from:to]. The ids keep their values, and no bitmap is nil.
	// The bitmaps are lent until Close, and must not be changed. Several goroutines may read at once.
	Read(ctx context.Context, chunk uint32, from, to int) ([]*bitmap.Bitmap, error)
	// Close releases the snapshot, once every Read has returned.
	Close()
}

// ChunksOf yields, in ascending order, the numbers of the chunks that hold any of bits.
func ChunksOf(bits *bitmap.Bitmap) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for id, ok := bits.NextSet(0); ok && yield(id>>ChunkShift); {
			id, ok = bits.NextSet(uint64(id>>ChunkShift+1) << ChunkShift)
		}
	}
}

// WalkBitmap lends use each chunk of one bitmap, in ascending order.
func WalkBitmap(ctx context.Context, from Keys, key string, use func(part *bitmap.Bitmap)) error {
	snapshot, err := from.Bitmaps(ctx, key)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	for _, chunk := range snapshot.Chunks() {
		if err := ctx.Err(); err != nil {
			return err
		}
		parts, err := snapshot.Read(ctx, chunk, 0, 1)
		if err != nil {
			return err
		}
		use(parts[0])
		runtime.Gosched()
	}
	return nil
}

// chunkSlots has a place for each chunk that the process is working on. All queries share it, so
// several at once take no more memory than one. A slot is taken for one chunk, and a channel serves
// its senders in order, so a short query does not wait for the end of a long one.
var chunkSlots = make(chan struct{}, runtime.GOMAXPROCS(0))

// EachChunk calls work for each chunk, on all cores and in no order. It stops at the first error or
// when ctx ends, and returns once no call is running. A panic in work is raised in the caller.
//
// Since work holds one of the process's few slots, it must not call EachChunk or wait for a client.
// Goroutines that have become ready, such as writers, get to run between chunks. Work that takes
// over a millisecond should also call runtime.Gosched between its steps.
func EachChunk(ctx context.Context, chunks []uint32, work func(ctx context.Context, chunk uint32) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var next atomic.Int64
	var panicked atomic.Pointer[any]
	worker := func() {
		defer func() {
			if value := recover(); value != nil {
				panicked.Store(&value)
				stop(nil)
			}
		}()
		for i := next.Add(1) - 1; i < int64(len(chunks)) && ctx.Err() == nil; i = next.Add(1) - 1 {
			if err := workInSlot(ctx, chunks[i], work); err != nil {
				stop(err)
			}
			runtime.Gosched()
		}
	}
	var others sync.WaitGroup
	for range min(cap(chunkSlots), len(chunks)) - 1 {
		others.Go(worker)
	}
	worker()
	others.Wait()
	if value := panicked.Load(); value != nil {
		panic(*value)
	}
	return context.Cause(ctx)
}

func workInSlot(ctx context.Context, chunk uint32, work func(context.Context, uint32) error) error {
	select {
	case chunkSlots <- struct{}{}:
		defer func() { <-chunkSlots }()
		return work(ctx, chunk)
	case <-ctx.Done():
		return ctx.Err()
	}
}
