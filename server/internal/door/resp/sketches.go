package resp

import (
	"errors"

	"github.com/headcount/headcount/core/hll"
)

func pfadd(s *session, arguments [][]byte) error {
	changed, err := s.tx.Add(text(arguments[1]), arguments[2:])
	s.reply.boolean(changed)
	return sketchError(err)
}

func pfcount(s *session, arguments [][]byte) error {
	count, err := s.tx.Count(s.texts(arguments[1:]))
	s.reply.integer(int64(count))
	return sketchError(err)
}

func pfmerge(s *session, arguments [][]byte) error {
	s.reply.ok()
	return sketchError(s.tx.Merge(text(arguments[1]), s.texts(arguments[2:])))
}

func sketchError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, hll.ErrCorrupt):
		return errorReply("INVALIDOBJ Corrupted HLL object detected")
	}
	return errorReply("WRONGTYPE Key is not a valid HyperLogLog string value.")
}
