package client

import (
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/headcount/headcount/core/wire"
)

// compressFrom leaves alone a message that fits one packet anyway.
const compressFrom = 1400

var encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true))
})

// compress wraps each run of batches in a Compressed frame, where that pays. Key names and bitmaps
// shrink; the delta of a large HLL does not.
func compress(message []byte) []byte {
	if len(message) < compressFrom {
		return message
	}
	frames, err := wire.Parse(message)
	if err != nil {
		return message
	}
	var packed, batches []byte
	for _, frame := range frames {
		if _, isBatch := frame.(wire.Batch); isBatch {
			batches = wire.Append(batches, frame)
			continue
		}
		packed, batches = wire.Append(appendBatches(packed, batches), frame), nil
	}
	return appendBatches(packed, batches)
}

func appendBatches(message, batches []byte) []byte {
	if zstd, err := encoder(); err == nil && len(batches) >= compressFrom {
		// Less than an eighth is not worth the server's time.
		if data := zstd.EncodeAll(batches, nil); len(data) < len(batches)-len(batches)/8 {
			return wire.Append(message, wire.Compressed{Codec: wire.Zstd, Size: len(batches), Data: data})
		}
	}
	return append(message, batches...)
}
