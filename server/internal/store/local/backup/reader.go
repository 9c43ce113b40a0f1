package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/headcount/headcount/server/internal/store/local/journal"
)

// Verify reads a whole backup, and reports what is wrong with it.
func Verify(source io.Reader) error {
	return readItems(source, func(byte, []byte, []byte) error { return nil })
}

// Read passes on each group of the journal and each of Pebble's pairs. Their bytes are valid
// only during the call, and can be trusted only if Read then returns nil.
func Read(source io.Reader, group func(end journal.Position, effects []byte) error, pair func(key, value []byte) error) error {
	return readItems(source, func(kind byte, name, value []byte) error {
		if kind == itemPair {
			return pair(name, value)
		}
		end, _, _ := journal.CutPosition(name) // next has checked its size
		return group(end, value)
	})
}

var errNotBackup = errors.New("it is not a Headcount backup, or its start is damaged")

// readItems calls use for each item. They can be trusted only if it then returns nil.
func readItems(source io.Reader, use func(kind byte, name, value []byte) error) error {
	decompressor, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128*windowSize))
	if err != nil {
		return err
	}
	defer decompressor.Close()
	r := reader{source: bufio.NewReader(decompressor), digest: sha256.New()}
	if err := r.checkHeader(); err != nil {
		return err
	}
	for {
		kind, err := r.next()
		if err != nil {
			return fmt.Errorf("the backup is damaged or cut short: %w", err)
		} else if kind == itemEnd {
			return nil
		}
		if err := use(kind, r.name.Bytes(), r.value.Bytes()); err != nil {
			return err
		}
	}
}

type reader struct {
	source      *bufio.Reader
	digest      hash.Hash
	name, value bytes.Buffer
	scratch     []byte
}

func (r *reader) checkHeader() error {
	magic := make([]byte, len(fileMagic))
	if _, err := io.ReadFull(r.source, magic); err != nil || string(magic) != fileMagic {
		return errNotBackup
	}
	version, err := binary.ReadUvarint(r.source)
	if err != nil {
		return errNotBackup
	} else if version != formatVersion {
		return fmt.Errorf("the backup has format version %d, and this Headcount reads version %d: use a newer Headcount", version, formatVersion)
	}
	r.digest.Write(binary.AppendUvarint(magic, version))
	return nil
}

func (r *reader) next() (kind byte, err error) {
	if kind, err = r.source.ReadByte(); err == nil {
		err = r.field(&r.name, maxItemName)
	}
	if err == nil {
		err = r.field(&r.value, 1<<32)
	}
	switch {
	case err != nil:
		return 0, err
	case kind == itemEnd && !bytes.Equal(r.value.Bytes(), r.digest.Sum(nil)):
		return 0, errors.New("its checksum is wrong")
	case kind == itemEnd:
		if _, err := r.source.ReadByte(); !errors.Is(err, io.EOF) {
			return 0, errors.New("its end is wrong")
		}
	case kind != itemPair && (kind != itemGroup || r.name.Len() != journal.PositionSize):
		return 0, errors.New("it has an unknown item")
	}
	r.scratch = appendItemHeader(r.scratch[:0], kind, r.name.Bytes(), r.value.Len())
	r.digest.Write(r.scratch)
	r.digest.Write(r.value.Bytes())
	return kind, nil
}

// field reads a sized field. It allocates only as bytes arrive, since the size may be damaged.
func (r *reader) field(into *bytes.Buffer, limit uint64) error {
	size, err := binary.ReadUvarint(r.source)
	if err == nil && size > limit {
		return errors.New("it has an impossible size")
	}
	into.Reset()
	if err == nil {
		_, err = io.CopyN(into, r.source, int64(size))
	}
	return err
}
