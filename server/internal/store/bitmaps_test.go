package store

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func firstChunks(count int) []uint32 {
	chunks := make([]uint32, count)
	for i := range chunks {
		chunks[i] = uint32(i)
	}
	return chunks
}

func TestQueriesShareTheSlotsAndSeeEachChunkOnce(t *testing.T) {
	var running atomic.Int64
	var queries sync.WaitGroup
	for range 4 {
		queries.Go(func() {
			var calls [500]int
			err := EachChunk(t.Context(), firstChunks(len(calls)), func(_ context.Context, chunk uint32) error {
				defer running.Add(-1)
				if running.Add(1) > int64(cap(chunkSlots)) {
					return errors.New("more chunks at once than there are slots")
				}
				runtime.Gosched()
				calls[chunk]++
				return nil
			})
			for chunk, count := range calls {
				if err != nil || count != 1 {
					t.Errorf("chunk %d had %d calls: %v", chunk, count, err)
					return
				}
			}
		})
	}
	queries.Wait()
}

func TestEachChunkStopsEarlyAndFreesItsSlots(t *testing.T) {
	failure := errors.New("failure")
	for name, end := range map[string]func(cancel context.CancelCauseFunc) error{
		"error":  func(context.CancelCauseFunc) error { return failure },
		"cancel": func(cancel context.CancelCauseFunc) error { cancel(failure); return context.Canceled },
		"panic":  func(context.CancelCauseFunc) error { panic(failure) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			var calls atomic.Int64
			var err error
			defer func() {
				if name == "panic" {
					err, _ = recover().(error)
				}
				if !errors.Is(err, failure) || calls.Load() > int64(cap(chunkSlots)) || len(chunkSlots) > 0 {
					t.Errorf("got %v after %d calls, with %d slots still taken", err, calls.Load(), len(chunkSlots))
				}
			}()
			err = EachChunk(ctx, firstChunks(1<<14), func(ctx context.Context, _ uint32) error {
				if calls.Add(1) == 1 {
					return end(cancel)
				}
				<-ctx.Done()
				return ctx.Err()
			})
		})
	}
}
