package resp

import "bytes"

// multi is the commands that wait for EXEC.
type multi struct {
	calls []call
	// charge is what they have drawn from the pool.
	charge int
	spoilt bool
}

const errHugeTransaction = refusal("OOM the transaction does not fit in the memory set aside for requests; see --memory")

// sliceSize is what an argument takes beside its bytes, with the allocator's rounding.
const sliceSize = 32

func (s *session) enqueue(c call) error {
	if !s.multi.spoilt {
		size := sliceSize
		for _, argument := range c.arguments {
			size += sliceSize + len(argument)
		}
		if !s.server.requests.take(size) {
			return errHugeTransaction
		}
		kept := call{c.command, make([][]byte, len(c.arguments))}
		for i, argument := range c.arguments {
			kept.arguments[i] = bytes.Clone(argument)
		}
		s.multi.calls, s.multi.charge = append(s.multi.calls, kept), s.multi.charge+size
	}
	s.reply.status("QUEUED")
	return nil
}

func (s *session) endMulti() {
	if s.multi != nil {
		s.server.requests.give(s.multi.charge)
		s.multi = nil
	}
}

func beginMulti(s *session, _ [][]byte) error {
	if s.multi != nil {
		return refusal("ERR MULTI calls can not be nested")
	}
	s.multi = new(multi)
	s.reply.ok()
	return nil
}

func discard(s *session, _ [][]byte) error {
	if s.multi == nil {
		return refusal("ERR DISCARD without MULTI")
	}
	s.endMulti()
	s.reply.ok()
	return nil
}

func exec(s *session, _ [][]byte) error {
	if s.multi == nil {
		return refusal("ERR EXEC without MULTI")
	}
	defer s.endMulti()
	if s.multi.spoilt {
		return refusal("EXECABORT Transaction discarded because of previous errors.")
	}
	s.executing = true
	s.transact(s.multi.calls)
	s.executing = false
	return nil
}
