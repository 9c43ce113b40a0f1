package resp

const (
	leastBuffer = 4 << 10
	// freeBuffer is the most that a connection holds in a buffer without drawing on the pool.
	freeBuffer = 16 << 10
	// pipelineBuffer is as far as a buffer grows merely because commands keep coming.
	pipelineBuffer = 256 << 10
)

// errNoRoom is the error of a command that is larger than what the pool has left.
const errNoRoom = protocolError("the request does not fit in the memory set aside for requests; see --memory")

// inbox holds the bytes that have arrived and are not yet parsed.
type inbox struct {
	pool       *pool
	buffer     []byte
	start, end int
	// filled says that the last read took all the room there was, so more is probably waiting.
	filled bool
}

func (in *inbox) unread() []byte { return in.buffer[in.start:in.end] }

// makeRoom prepares for a read. The buffer at most doubles, however much a command declares.
func (in *inbox) makeRoom(needed int) error {
	size, held := len(in.buffer), in.end-in.start
	switch {
	case size == 0:
		in.resize(leastBuffer)
	case held == size:
		if !in.resize(min(2*size, max(needed+leastBuffer, size+size/4))) {
			return errNoRoom
		}
	case in.filled && size < pipelineBuffer && in.resize(2*size):
	case held == 0 && !in.filled && size > freeBuffer && in.end <= size/4:
		in.resize(max(2*in.end, freeBuffer))
	case held == 0 && size > pipelineBuffer:
		in.resize(freeBuffer)
	}
	if in.start > 0 {
		in.start, in.end = 0, copy(in.buffer, in.unread())
	}
	return nil
}

func (in *inbox) resize(size int) bool {
	if more := max(size, freeBuffer) - max(len(in.buffer), freeBuffer); more < 0 {
		in.pool.give(-more)
	} else if more > 0 && !in.pool.take(more) {
		return false
	}
	buffer := make([]byte, size)
	in.start, in.end, in.buffer = 0, copy(buffer, in.unread()), buffer
	return true
}

func (in *inbox) add(size int) {
	in.end += size
	in.filled = in.end == len(in.buffer)
}

func (in *inbox) close() { in.resize(0) }
