package resp

import (
	"bytes"
	"math"

	"github.com/headcount/headcount/server/internal/store/local"
)

type overflow uint8

const (
	wrap overflow = iota
	saturate
	fail
)

// field is one operation of a BITFIELD.
type field struct {
	offset, width uint64
	signed        bool
	sets, adds    bool
	operand       int64
	overflow      overflow
}

func bitfield(mayWrite bool) func(*session, [][]byte) error {
	return func(s *session, arguments [][]byte) error {
		key := text(arguments[1])
		fields, err := parseFields(arguments[2:])
		if err != nil {
			return err
		}
		var length uint64
		for _, f := range fields {
			if f.sets || f.adds {
				length = max(length, f.endByte())
			}
		}
		switch {
		case length > 0 && !mayWrite:
			return errorReply("ERR BITFIELD_RO only supports the GET subcommand")
		case length > local.MaxLength:
			return errOffset
		case length > 0:
			s.tx.Write(key, length, nil) // even a write that fails grows the string
		}
		s.reply.array(len(fields))
		for _, f := range fields {
			f.run(s, key)
		}
		return nil
	}
}

func parseFields(arguments [][]byte) (fields []field, err error) {
	for mode := wrap; len(arguments) > 0; {
		f, size := field{sets: is(arguments[0], "set"), adds: is(arguments[0], "incrby"), overflow: mode}, 3
		switch {
		case is(arguments[0], "overflow") && len(arguments) >= 2:
			if mode, err = parseOverflow(arguments[1]); err != nil {
				return nil, err
			}
			arguments = arguments[2:]
			continue
		case (f.sets || f.adds) && len(arguments) >= 4:
			size = 4
		case !is(arguments[0], "get") || len(arguments) < 3:
			return nil, errSyntax
		}
		if err = f.parseTypeAndOffset(arguments[1], arguments[2]); err == nil && size == 4 {
			f.operand, err = integerOf(arguments[3])
		}
		if err != nil {
			return nil, err
		}
		fields, arguments = append(fields, f), arguments[size:]
	}
	return fields, nil
}

func parseOverflow(argument []byte) (overflow, error) {
	for mode, name := range []string{wrap: "wrap", saturate: "sat", fail: "fail"} {
		if is(argument, name) {
			return overflow(mode), nil
		}
	}
	return 0, errorReply("ERR Invalid OVERFLOW type specified")
}

func (f *field) parseTypeAndOffset(kind, offset []byte) error {
	f.signed = bytes.HasPrefix(kind, []byte("i"))
	width, _ := local.ParseInteger(kind[min(1, len(kind)):])
	if width < 1 || width > 64 || !f.signed && (kind[0] != 'u' || width == 64) {
		return errorReply("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	unit := int64(1)
	if bytes.HasPrefix(offset, []byte("#")) {
		offset, unit = offset[1:], width
	}
	at, err := offsetOf(offset, unit)
	f.offset, f.width = uint64(at), uint64(width)
	return err
}

func (f *field) endByte() uint64 { return (f.offset + f.width + 7) / 8 }

func (f *field) run(s *session, key string) {
	value, _ := s.tx.Get(key)
	window := value.AppendTo(nil, f.offset/8, f.endByte())
	old := f.read(window)
	if !f.sets && !f.adds {
		s.reply.integer(old)
		return
	}
	next, ok := f.result(old)
	if !ok {
		s.reply.null()
		return
	}
	f.write(window, next)
	s.tx.Write(key, f.offset/8, window)
	if f.sets {
		next = old
	}
	s.reply.integer(next)
}

// read takes the field from the bytes that hold it.
func (f *field) read(window []byte) int64 {
	var bits uint64
	for at := f.offset % 8; at < f.offset%8+f.width; at++ {
		bits = bits<<1 | uint64(window[at/8]>>(7-at%8)&1)
	}
	return f.wrapped(int64(bits))
}

func (f *field) write(window []byte, number int64) {
	for i := range f.width {
		at := f.offset%8 + i
		window[at/8] = window[at/8]&^(0x80>>(at%8)) | byte(number>>(f.width-1-i)&1)<<(7-at%8)
	}
}

func (f *field) wrapped(number int64) int64 {
	if spare := 64 - f.width; f.signed {
		return number << spare >> spare
	}
	return number & (1<<f.width - 1)
}

// result returns the field's next value, or false if it is to be left alone.
func (f *field) result(old int64) (next int64, ok bool) {
	lowest, highest := int64(0), int64(math.MaxInt64)>>(63-min(f.width, 63))
	if f.signed {
		highest = math.MaxInt64 >> (64 - f.width)
		lowest = -highest - 1
	}
	if f.sets {
		old = 0
	}
	next = old + f.operand
	// SET reads a negative operand for an unsigned field as a huge positive one.
	rises := f.operand > 0 || f.sets && !f.signed
	switch {
	case (next > old) == (f.operand > 0) && lowest <= next && next <= highest:
		return next, true
	case f.overflow == wrap:
		return f.wrapped(next), true
	case rises:
		return highest, f.overflow == saturate
	}
	return lowest, f.overflow == saturate
}
