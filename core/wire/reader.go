package wire

import (
	"encoding/binary"
	"math"
)

// reader takes fields off the front of a payload. After its first failure every field is zero,
// so a parser checks err once, at the end.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) take(size int) []byte {
	if size > len(r.rest) {
		r.fail(ErrMalformed)
		return nil
	}
	taken := r.rest[:size:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *reader) remainder() []byte { return r.take(len(r.rest)) }

func (r *reader) byte() byte {
	if taken := r.take(1); len(taken) == 1 {
		return taken[0]
	}
	return 0
}

// number reads a varint below 2⁶³, so that sums of a number and a limit cannot wrap.
func (r *reader) number() uint64 {
	number, size := binary.Uvarint(r.rest)
	if size <= 0 || number > math.MaxInt64 {
		r.fail(ErrMalformed)
		return 0
	}
	r.rest = r.rest[size:]
	return number
}

func (r *reader) positive() uint64 {
	number := r.number()
	if number == 0 {
		r.fail(ErrMalformed)
	}
	return number
}

func (r *reader) count(limit int) int {
	count := r.number()
	if count > uint64(limit) {
		r.fail(ErrTooLarge)
		return 0
	}
	return int(count)
}

func (r *reader) bytes(limit int) []byte { return r.take(r.count(limit)) }

func (r *reader) text(limit int) string { return string(r.bytes(limit)) }

func (r *reader) writer() (writer Writer) {
	copy(writer[:], r.take(len(writer)))
	return writer
}

func (r *reader) signed() int64 {
	number, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail(ErrMalformed)
		return 0
	}
	r.rest = r.rest[size:]
	return number
}
