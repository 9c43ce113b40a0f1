package exchange

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
)

// A snapshot is a version byte and then its topic's fields. A number is a varint, a hash is 8 bytes,
// and a text or a list starts with its length.
const version = 1

var errDamaged = errors.New("the snapshot is damaged")

// Writer builds a snapshot.
type Writer struct{ data []byte }

// NewWriter starts a snapshot.
func NewWriter() *Writer { return &Writer{data: []byte{version}} }

// Number adds a number.
func (w *Writer) Number(n uint64) { w.data = binary.AppendUvarint(w.data, n) }

// List starts a list.
func (w *Writer) List(length int) { w.Number(uint64(length)) }

// Hash adds a number that a varint would not shorten.
func (w *Writer) Hash(hash uint64) { w.data = binary.BigEndian.AppendUint64(w.data, hash) }

// Text adds a text.
func (w *Writer) Text(text string) {
	w.List(len(text))
	w.data = append(w.data, text...)
}

// Bytes returns the snapshot.
func (w *Writer) Bytes() []byte { return w.data }

// Reader reads a snapshot's fields. After a fault all are zero or empty.
type Reader struct {
	rest    []byte
	damaged bool
}

// Read returns what read makes of a snapshot, if that is all of it and nothing was wrong.
func Read[T any](data []byte, read func(*Reader) T) (value T, err error) {
	if len(data) == 0 {
		return value, errDamaged
	} else if data[0] != version {
		return value, fmt.Errorf("the snapshot has version %d, and this Headcount reads version %d", data[0], version)
	}
	r := &Reader{rest: data[1:]}
	found := read(r)
	if r.damaged || len(r.rest) > 0 {
		return value, errDamaged
	}
	return found, nil
}

func (r *Reader) fail() uint64 {
	r.rest, r.damaged = nil, true
	return 0
}

// Below reads a number, which must be less than limit.
func (r *Reader) Below(limit uint64) uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n >= limit {
		return r.fail()
	}
	r.rest = r.rest[size:]
	return n
}

// Number reads a number that fits an int64.
func (r *Reader) Number() uint64 { return r.Below(1 << 63) }

// Hash reads a hash.
func (r *Reader) Hash() uint64 {
	if len(r.rest) < 8 {
		return r.fail()
	}
	hash := binary.BigEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return hash
}

// Text reads a text.
func (r *Reader) Text() string {
	length := r.Number()
	if length > uint64(len(r.rest)) {
		length = r.fail()
	}
	text := string(r.rest[:length])
	r.rest = r.rest[length:]
	return text
}

// List reads a list's length, and yields once for each element, until a fault.
func (r *Reader) List() iter.Seq[uint64] {
	length := r.Number()
	return func(yield func(uint64) bool) {
		for i := range length {
			if r.damaged || !yield(i) {
				return
			}
		}
	}
}
