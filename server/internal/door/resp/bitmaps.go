package resp

import (
	"math"

	"github.com/headcount/headcount/server/internal/store/local"
)

const errOffset = errorReply("ERR bit offset is not an integer or out of range")

// offsetOf reads a bit's offset, given in fields of some width.
func offsetOf(argument []byte, width int64) (uint32, error) {
	offset, ok := local.ParseInteger(argument)
	if !ok || offset < 0 || offset > math.MaxUint32/width {
		return 0, errOffset
	}
	return uint32(offset * width), nil
}

func setbit(s *session, arguments [][]byte) error {
	offset, err := offsetOf(arguments[2], 1)
	if err != nil {
		return err
	}
	bit := text(arguments[3])
	if bit != "0" && bit != "1" {
		return errorReply("ERR bit is not an integer or out of range")
	}
	s.reply.boolean(s.tx.SetBit(text(arguments[1]), offset, bit == "1"))
	return nil
}

func getbit(s *session, arguments [][]byte) error {
	offset, err := offsetOf(arguments[2], 1)
	value, _ := s.tx.Get(text(arguments[1]))
	s.reply.boolean(value.Bit(offset))
	return err
}

// span is a range as a client gives it: both ends are included, and negative ones count from the end.
type span struct {
	first, last int64
	inBits      bool
}

// parseSpan reads as many of first, last and unit as there are.
func parseSpan(arguments [][]byte) (r span, err error) {
	r.last = -1
	if len(arguments) > 3 {
		return r, errSyntax
	}
	for i, end := range []*int64{&r.first, &r.last}[:min(len(arguments), 2)] {
		if *end, err = integerOf(arguments[i]); err != nil {
			return r, err
		}
	}
	if len(arguments) == 3 {
		r.inBits = is(arguments[2], "bit")
		if !r.inBits && !is(arguments[2], "byte") {
			return r, errSyntax
		}
	}
	return r, nil
}

// bitsUnlessReversed is bitsIn for the commands that check the order of negative ends before clamping,
// which would make a reversed span the first byte.
func (r span) bitsUnlessReversed(length uint64) (from, to uint64) {
	from, to = r.bitsIn(length)
	if r.last < r.first && r.first < 0 {
		to = from
	}
	return from, to
}

// bitsIn returns the span's offsets [from, to) in a string of some bytes.
func (r span) bitsIn(length uint64) (from, to uint64) {
	unit := uint64(8)
	if r.inBits {
		unit = 1
	}
	total := int64(length * 8 / unit)
	resolve := func(index int64) int64 {
		if index < 0 {
			return max(index+total, 0)
		}
		return index
	}
	first, last := resolve(r.first), min(resolve(r.last), total-1)
	if first > last {
		return 0, 0
	}
	return uint64(first) * unit, uint64(last+1) * unit
}

func bitcount(s *session, arguments [][]byte) error {
	if len(arguments) == 3 {
		return errSyntax
	}
	r, err := parseSpan(arguments[2:])
	if err != nil {
		return err
	}
	value, _ := s.tx.Get(text(arguments[1]))
	from, to := r.bitsUnlessReversed(value.Len())
	s.reply.integer(int64(value.Count(from, to)))
	return nil
}

func bitpos(s *session, arguments [][]byte) error {
	bit, err := integerOf(arguments[2])
	if err != nil {
		return err
	} else if bit != 0 && bit != 1 {
		return errorReply("ERR The bit argument must be 1 or 0.")
	}
	r, err := parseSpan(arguments[3:])
	if err != nil {
		// If both the end and the unit are bad, Redis reports the unit.
		if len(arguments) == 6 && !is(arguments[5], "bit") && !is(arguments[5], "byte") {
			if _, ok := local.ParseInteger(arguments[3]); ok {
				return errSyntax
			}
		}
		return err
	}
	value, exists := s.tx.Get(text(arguments[1]))
	from, to := r.bitsIn(value.Len())
	switch found, ok := value.Find(bit == 1, from, to); {
	case !exists:
		s.reply.integer(-bit)
	case ok:
		s.reply.integer(int64(found))
	case bit == 0 && from < to && len(arguments) < 5:
		// With no end given, the string counts as padded with zeros.
		s.reply.integer(int64(to))
	default:
		s.reply.integer(-1)
	}
	return nil
}
