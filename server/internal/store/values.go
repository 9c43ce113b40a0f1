package store

import (
	"context"
	"slices"
	"time"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	// valuesAtOnce keeps the small values of one call to 4 MiB.
	valuesAtOnce = 128
	// maxFlatSize bounds a followed bitmap whose zeros take room, since each read goes through them all.
	maxFlatSize = 16 << 20
	// portableHeader is what a bitmap's portable form takes however few its bits.
	portableHeader = 8
)

// ErrTooLargeToFollow refuses a value that is past the protocol's limits.
var ErrTooLargeToFollow = fault.New(wire.CodeTooLarge, "a followed value may take at most %d bytes, and have %d bits set", wire.MaxFollowedBytes, wire.MaxFollowedBits)

// smallValueReader is a store that is a round trip away, and so reads many small values in one.
type smallValueReader interface {
	// SmallValues has nil for each value that must be read by itself.
	SmallValues(ctx context.Context, keys ...string) ([]*wire.Value, error)
}

// EachValue gives use the whole value of each key in turn, or the reason why it cannot, until use returns
// false. It stops reading a bitmap as soon as that proves too large to follow. The time at which a
// key's read began leaves out the round trip that it shares with others.
func EachValue(ctx context.Context, from Store, keys []string, use func(value wire.Value, err error, began time.Time) bool) {
	for some := range slices.Chunk(keys, valuesAtOnce) {
		small, err := make([]*wire.Value, len(some)), error(nil)
		if reader, ok := from.(smallValueReader); ok {
			small, err = reader.SmallValues(ctx, some...)
		}
		for i, key := range some {
			value, failure, began := wire.Value{}, err, time.Now()
			switch {
			case err != nil:
			case small[i] != nil:
				value = *small[i]
			default:
				value, failure = readValue(ctx, from, key)
			}
			if !use(value, failure, began) {
				return
			}
		}
	}
}

// readValue starts again if the key changes its type between two reads.
func readValue(ctx context.Context, from Store, key string) (value wire.Value, err error) {
	for range 3 {
		var infos []Info
		if infos, err = from.Stat(ctx, key); err != nil {
			break
		}
		switch info := infos[0]; info.Type {
		case HLL:
			value.Registers, err = from.Sketch(ctx, key)
		case Bitmap:
			value.Bits, err = readBitmap(ctx, from, info)
		case Counter:
			value.IsCounter, value.Amount = true, info.Count
		}
		if err == nil || fault.Of(err).Code != wire.CodeWrongType {
			break
		}
		value = wire.Value{}
	}
	return value, err
}

func readBitmap(ctx context.Context, from Store, info Info) (*bitmap.Bitmap, error) {
	if info.Count > wire.MaxFollowedBits {
		return nil, ErrTooLargeToFollow
	} else if from.Traits().FlatBitmaps && info.Size > maxFlatSize {
		return nil, fault.New(wire.CodeTooLarge, "with --store, a followed bitmap may take at most %d MiB in the engine", maxFlatSize>>20)
	}
	snapshot, err := from.Bitmaps(ctx, info.Key)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	var parts []*bitmap.Bitmap
	size := 0
	for _, chunk := range snapshot.Chunks() {
		lent, err := snapshot.Read(ctx, chunk, 0, 1)
		if err != nil {
			return nil, err
		}
		part := lent[0].Clone()
		part.Compact()
		if size += part.PortableSize() - portableHeader; size > wire.MaxFollowedBytes {
			return nil, ErrTooLargeToFollow
		}
		parts = append(parts, part)
	}
	whole := bitmap.Union(parts...)
	whole.Compact()
	return whole, nil
}
