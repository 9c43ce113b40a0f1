package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/headcount/headcount/server/internal/store/local/journal"
)

// Writer takes the items of a backup.
type Writer struct{ buffer *bufio.Writer }

// Write writes a backup of the items that fill adds. If fill fails, the backup gets no end, so
// no reader accepts it.
func Write(destination io.Writer, fill func(*Writer) error) error {
	compressor, err := zstd.NewWriter(destination, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowSize))
	if err != nil {
		return err
	}
	digest := sha256.New()
	w := &Writer{bufio.NewWriterSize(io.MultiWriter(compressor, digest), 64<<10)}
	_, _ = w.buffer.Write(binary.AppendUvarint([]byte(fileMagic), formatVersion)) // Flush repeats any error
	if err := errors.Join(fill(w), w.buffer.Flush()); err != nil {
		return err
	}
	return errors.Join(w.item(itemEnd, nil, digest.Sum(nil)), w.buffer.Flush(), compressor.Close())
}

// Group adds a group of the journal. Groups must come in order.
func (w *Writer) Group(end journal.Position, effects []byte) error {
	return w.item(itemGroup, end.AppendTo(nil), effects)
}

// Pair adds one of Pebble's keys with its value.
func (w *Writer) Pair(key, value []byte) error { return w.item(itemPair, key, value) }

func (w *Writer) item(kind byte, name, value []byte) error {
	_, _ = w.buffer.Write(appendItemHeader(w.buffer.AvailableBuffer(), kind, name, len(value))) // the next Write repeats any error
	_, err := w.buffer.Write(value)
	return err
}
