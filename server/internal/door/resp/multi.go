package resp

import "bytes"

// multi is the commands that wait for EXEC.
type multi struct {
	calls []call
	// reserved is the bytes that they hold of the request pool.
	reserved int
	// aborted says that a command could not be queued, so EXEC will fail.
	aborted bool
}

const errHugeTransaction = errorReply("OOM the transaction does not fit in the memory set aside for requests; see --memory")

// sliceSize is what an argument takes beside its bytes, with the allocator's rounding.
const sliceSize = 32

func (s *session) enqueue(c call) error {
	if !s.multi.aborted {
		size := sliceSize
		for _, argument := range c.arguments {
			size += sliceSize + len(argument)
		}
		if !s.server.requestPool.reserve(size) {
			return errHugeTransaction
		}
		kept := call{c.command, make([][]byte, len(c.arguments))}
		for i, argument := range c.arguments {
			kept.arguments[i] = bytes.Clone(argument)
		}
		s.multi.calls, s.multi.reserved = append(s.multi.calls, kept), s.multi.reserved+size
	}
	s.reply.status("QUEUED")
	return nil
}

func (s *session) endMulti() {
	if s.multi != nil {
		s.server.requestPool.release(s.multi.reserved)
		s.multi = nil
	}
}

func beginMulti(s *session, _ [][]byte) error {
	if s.multi != nil {
		return errorReply("ERR MULTI calls can not be nested")
	}
	s.multi = new(multi)
	s.reply.ok()
	return nil
}

func discard(s *session, _ [][]byte) error {
	if s.multi == nil {
		return errorReply("ERR DISCARD without MULTI")
	}
	s.endMulti()
	s.reply.ok()
	return nil
}

func exec(s *session, _ [][]byte) error {
	if s.multi == nil {
		return errorReply("ERR EXEC without MULTI")
	}
	defer s.endMulti()
	if s.multi.aborted {
		return errorReply("EXECABORT Transaction discarded because of previous errors.")
	}
	s.executing = true
	s.transact(s.multi.calls)
	s.executing = false
	return nil
}
