package resp

import (
	"bytes"
	"errors"
	"math"

	"github.com/headcount/headcount/server/internal/store/local"
)

func get(s *session, arguments [][]byte) error { return s.replyWithValue(arguments[1]) }

func mget(s *session, arguments [][]byte) (err error) {
	s.reply.array(len(arguments) - 1)
	for i := 1; i < len(arguments) && err == nil; i++ {
		err = s.replyWithValue(arguments[i])
	}
	return err
}

func (s *session) replyWithValue(key []byte) error {
	value, exists := s.tx.Get(text(key))
	if !exists {
		s.reply.null()
		return nil
	}
	return s.replyWithRange(value, 0, value.Len())
}

func (s *session) replyWithRange(value local.String, from, to uint64) error {
	if s.reply.size() > s.server.maxBulk() || to-from > replyFlushSize && s.server.replyPool.isExhausted() {
		return errHugeReply
	}
	s.reply.substring(value, from, to)
	return nil
}

func getrange(s *session, arguments [][]byte) error {
	r, err := parseSpan(arguments[2:])
	if err != nil {
		return err
	}
	value, _ := s.tx.Get(text(arguments[1]))
	from, to := r.bitsUnlessReversed(value.Len())
	return s.replyWithRange(value, from/8, to/8)
}

func strlen(s *session, arguments [][]byte) error {
	value, _ := s.tx.Get(text(arguments[1]))
	s.reply.integer(int64(value.Len()))
	return nil
}

func appendString(s *session, arguments [][]byte) error {
	value, _ := s.tx.Get(text(arguments[1]))
	return s.writeAt(arguments[1], value.Len(), value.Len(), arguments[2])
}

func setrange(s *session, arguments [][]byte) error {
	offset, err := integerOf(arguments[2])
	if err != nil {
		return err
	} else if offset < 0 {
		return errorReply("ERR offset is out of range")
	}
	value, _ := s.tx.Get(text(arguments[1]))
	if len(arguments[3]) == 0 {
		s.reply.integer(int64(value.Len()))
		return nil
	}
	return s.writeAt(arguments[1], value.Len(), uint64(offset), arguments[3])
}

func (s *session) writeAt(key []byte, length, offset uint64, data []byte) error {
	end := offset + uint64(len(data))
	if end > local.MaxLength {
		return errTooLong
	}
	s.tx.Write(text(key), offset, data)
	s.reply.integer(int64(max(length, end)))
	return nil
}

func increment(sign int64) func(*session, [][]byte) error {
	return func(s *session, arguments [][]byte) (err error) {
		amount := int64(1)
		if len(arguments) > 2 {
			if amount, err = integerOf(arguments[2]); err != nil {
				return err
			}
		}
		if sign < 0 && amount == math.MinInt64 {
			return errorReply("ERR decrement would overflow")
		}
		sum, err := s.tx.Increment(text(arguments[1]), sign*amount)
		if errors.Is(err, local.ErrOverflow) {
			return errorReply("ERR increment or decrement would overflow")
		} else if err != nil {
			return errNotInteger
		}
		s.reply.integer(sum)
		return nil
	}
}

// setOptions are the options of SET. condition and expiry each hold one of several keywords that exclude
// each other, and compared and time hold their arguments.
type setOptions struct {
	condition, expiry string
	compared, time    []byte
	get               bool
}

var setUnits = map[string]timeUnit{"ex": seconds, "px": milliseconds, "exat": unixSeconds, "pxat": unixMilliseconds}

func parseSetOptions(arguments [][]byte) (o setOptions, err error) {
	for ; len(arguments) > 0; arguments = arguments[1:] {
		keyword, group := string(bytes.ToLower(arguments[0])), &o.condition
		var operand *[]byte
		switch keyword {
		case "get":
			o.get = true
			continue
		case "nx", "xx":
		case "ifeq", "ifne":
			operand = &o.compared
		case "keepttl":
			group = &o.expiry
		case "ex", "px", "exat", "pxat":
			group, operand = &o.expiry, &o.time
		default:
			return o, errSyntax
		}
		if *group != "" && *group != keyword || operand != nil && len(arguments) < 2 {
			return o, errSyntax
		}
		*group = keyword
		if operand != nil {
			*operand, arguments = arguments[1], arguments[1:]
		}
	}
	return o, nil
}

func (o *setOptions) allow(s *session, key string) bool {
	switch o.condition {
	case "nx", "xx":
		_, exists := s.tx.Deadline(key)
		return exists == (o.condition == "xx")
	case "ifeq", "ifne":
		old, exists := s.tx.Get(key)
		equal := exists && old.Len() == uint64(len(o.compared)) && bytes.Equal(old.AppendTo(nil, 0, old.Len()), o.compared)
		return equal == (o.condition == "ifeq")
	}
	return true
}

func (o *setOptions) deadline(s *session, key string) (int64, error) {
	unit, timed := setUnits[o.expiry]
	if o.expiry == "keepttl" {
		deadline, _ := s.tx.Deadline(key)
		return deadline, nil
	} else if !timed {
		return 0, nil
	}
	amount, err := integerOf(o.time)
	if err != nil {
		return 0, err
	}
	deadline, ok := unit.deadline(amount, s.tx.Now())
	if !ok || amount <= 0 {
		return 0, errorReply("ERR invalid expire time in 'set' command")
	}
	return deadline, nil
}

func set(s *session, arguments [][]byte) error {
	key := text(arguments[1])
	options, err := parseSetOptions(arguments[3:])
	if err != nil {
		return err
	}
	deadline, err := options.deadline(s, key)
	if err != nil {
		return err
	}
	allowed := options.allow(s, key)
	switch {
	case options.get:
		err = s.replyWithValue(arguments[1])
	case allowed:
		s.reply.ok()
	default:
		s.reply.null()
	}
	if allowed && err == nil {
		s.tx.Set(key, arguments[2], deadline)
	}
	return err
}
