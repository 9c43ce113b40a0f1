package local

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/cockroachdb/pebble/v2"
	"github.com/klauspost/compress/zstd"
)

// A backup is one zstd stream that holds backupMagic, the version as a number, and then items: a
// type byte, a sized name and a sized value. Its pairs may be newer than its checkpoint, and the
// groups since then make them consistent, as they do after a crash.
const (
	backupMagic   = "headcount backup\n"
	backupVersion = 1

	itemGroup = 'j' // a position, and the group's effects
	itemPair  = 'p' // a key in Pebble, and its value
	itemEnd   = 'z' // no name, and the SHA-256 of all that comes before this item

	backupWindow = 1 << 20
)

// Backup writes all keys and records as they were at one moment, while writes go on.
func (s *Store) Backup(destination io.Writer) error {
	s.scanning.RLock()
	defer s.scanning.RUnlock()
	if s.closed {
		return errClosed
	}
	compressor, err := zstd.NewWriter(destination, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(backupWindow))
	if err != nil {
		return err
	}
	digest := sha256.New()
	w := &backupWriter{bufio.NewWriterSize(io.MultiWriter(compressor, digest), 64<<10)}
	_, _ = w.Write(appendNumber([]byte(backupMagic), backupVersion)) // Flush repeats any error
	if err := errors.Join(s.backUpItems(w), w.Flush()); err != nil {
		return err
	}
	return errors.Join(w.item(itemEnd, nil, digest.Sum(nil)), w.Flush(), compressor.Close())
}

func (s *Store) backUpItems(w *backupWriter) error {
	files, release := s.disk.log.hold()
	defer release()
	snapshot := s.disk.db.NewSnapshot()
	defer s.closeSnapshot(snapshot)
	start, err := readCheckpoint(reader{snapshot})
	if err != nil {
		return err
	}
	_, last := s.journal.keys()
	if err := s.journal.await(last); err != nil {
		return err
	}
	reached := start.group
	err = s.disk.log.each(files(), start.group, last, func(end position, effects []byte) error {
		reached = end.group
		return w.item(itemGroup, end.appendTo(nil), effects)
	})
	if release(); err != nil {
		return err
	} else if reached < last {
		return fmt.Errorf("group %d of the journal: %w", reached+1, errDamaged)
	}
	return reader{snapshot}.each(nil, nil, func(key, value []byte) (bool, error) { return true, w.item(itemPair, key, value) })
}

// closeSnapshot does not wait on a full or failed disk, where Pebble may be stuck under the lock of
// its manifest. Closing a snapshot needs that lock, and Close waits for a backup.
func (s *Store) closeSnapshot(snapshot *pebble.Snapshot) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = snapshot.Close() // it never fails
	}()
	select {
	case <-closed:
	case <-s.health.failed:
	case <-s.health.whenFull():
	}
}

type backupWriter struct{ *bufio.Writer }

func (w *backupWriter) item(kind byte, name, value []byte) error {
	_, _ = w.Write(appendNumber(appendSized(append(w.AvailableBuffer(), kind), string(name)), uint64(len(value))))
	_, err := w.Write(value)
	return err
}

// VerifyBackup reads a whole backup, and reports what is wrong with it.
func VerifyBackup(source io.Reader) error {
	return readBackup(source, func(byte, []byte, []byte) error { return nil })
}

var errNotBackup = errors.New("it is not a Headcount backup, or its start is damaged")

// readBackup shows use each item. They are to be trusted only if it then returns nil.
func readBackup(source io.Reader, use func(kind byte, name, value []byte) error) error {
	decompressor, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128*backupWindow))
	if err != nil {
		return err
	}
	defer decompressor.Close()
	r := backupReader{source: bufio.NewReader(decompressor), digest: sha256.New()}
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

type backupReader struct {
	source      *bufio.Reader
	digest      hash.Hash
	name, value bytes.Buffer
	scratch     []byte
}

func (r *backupReader) checkHeader() error {
	magic := make([]byte, len(backupMagic))
	if _, err := io.ReadFull(r.source, magic); err != nil || string(magic) != backupMagic {
		return errNotBackup
	}
	version, err := binary.ReadUvarint(r.source)
	if err != nil {
		return errNotBackup
	} else if version != backupVersion {
		return fmt.Errorf("the backup has format version %d, and this Headcount reads version %d: use a newer Headcount", version, backupVersion)
	}
	r.digest.Write(appendNumber(magic, version))
	return nil
}

func (r *backupReader) next() (kind byte, err error) {
	if kind, err = r.source.ReadByte(); err == nil {
		err = r.field(&r.name, 2*maxNameSize)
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
	case kind != itemPair && (kind != itemGroup || r.name.Len() != positionSize):
		return 0, errors.New("it has an unknown item")
	}
	r.scratch = appendNumber(appendSized(append(r.scratch[:0], kind), r.name.String()), uint64(r.value.Len()))
	r.digest.Write(r.scratch)
	r.digest.Write(r.value.Bytes())
	return kind, nil
}

// field takes memory only as bytes arrive.
func (r *backupReader) field(into *bytes.Buffer, limit uint64) error {
	size, err := binary.ReadUvarint(r.source)
	if err == nil && size > limit {
		return errors.New("it has an impossible size")
	}
	if into.Reset(); err == nil {
		_, err = io.CopyN(into, r.source, int64(size))
	}
	return err
}
