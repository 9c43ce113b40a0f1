package local

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

// backupWriter takes the items of a backup.
type backupWriter struct{ buffer *bufio.Writer }

// writeBackup writes a backup of the items that fill adds. If fill fails, the backup gets no end, so
// no reader accepts it.
func writeBackup(destination io.Writer, fill func(*backupWriter) error) error {
	compressor, err := zstd.NewWriter(destination, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(backupWindow))
	if err != nil {
		return err
	}
	digest := sha256.New()
	w := &backupWriter{bufio.NewWriterSize(io.MultiWriter(compressor, digest), 64<<10)}
	_, _ = w.buffer.Write(binary.AppendUvarint([]byte(backupMagic), backupVersion)) // Flush repeats any error
	if err := errors.Join(fill(w), w.buffer.Flush()); err != nil {
		return err
	}
	return errors.Join(w.item(itemEnd, nil, digest.Sum(nil)), w.buffer.Flush(), compressor.Close())
}

// Group adds a group of the journal. Groups must come in order.
func (w *backupWriter) Group(end position, effects []byte) error {
	return w.item(itemGroup, end.appendTo(nil), effects)
}

// Pair adds one of Pebble's keys with its value.
func (w *backupWriter) Pair(key, value []byte) error { return w.item(itemPair, key, value) }

func (w *backupWriter) item(kind byte, name, value []byte) error {
	_, _ = w.buffer.Write(appendItemHeader(w.buffer.AvailableBuffer(), kind, name, len(value))) // the next Write repeats any error
	_, err := w.buffer.Write(value)
	return err
}
