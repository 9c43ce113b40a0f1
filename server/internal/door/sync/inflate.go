package sync

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// maxZstdWindow is the window that RFC 8878 asks decoders to take. None is allocated: DecodeAll
// looks back into its output, which the capacity of the destination bounds.
const maxZstdWindow = 8 << 20

var (
	errOverInflates = errors.New("more than the declared size")

	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderLowmem(true),
			zstd.WithDecoderMaxMemory(maxZstdWindow), zstd.WithDecoderMaxWindow(maxZstdWindow))
	})
	flateReaders = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

// inflate returns exactly frame.Size bytes, and stops decoding soon after that many.
func inflate(frame wire.Compressed) (message []byte, err error) {
	switch frame.Codec {
	case wire.Deflate:
		message, err = inflateDeflate(frame.Data, frame.Size)
	case wire.Zstd:
		message, err = inflateZstd(frame.Data, frame.Size)
	default:
		return nil, fault.New(wire.CodeUnsupported, "codec %d is unknown", frame.Codec)
	}
	switch {
	case errors.Is(err, errOverInflates), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, zstd.ErrWindowSizeExceeded):
		return nil, fault.New(wire.CodeTooLarge, "compressed data needs more than its declared %d bytes", frame.Size)
	case err != nil, len(message) != frame.Size:
		return nil, fault.New(wire.CodeMalformed, "compressed data is corrupt, or shorter than its declared %d bytes", frame.Size)
	}
	return message, nil
}

func inflateZstd(data []byte, size int) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(data, make([]byte, 0, size))
}

func inflateDeflate(data []byte, size int) ([]byte, error) {
	source := bytes.NewReader(data)
	reader := flateReaders.Get().(io.Reader)
	defer flateReaders.Put(reader)
	if err := reader.(flate.Resetter).Reset(source, nil); err != nil {
		return nil, err
	}
	message := make([]byte, size+1)
	if _, err := io.ReadFull(reader, message[:size]); err != nil {
		return nil, err
	}
	extra, err := io.ReadFull(reader, message[size:])
	switch {
	case extra > 0:
		return nil, errOverInflates
	case !errors.Is(err, io.EOF):
		return nil, err
	case source.Len() > 0:
		return nil, wire.ErrMalformed
	}
	return message[:size], nil
}
