package resp

const (
	minBuffer = 4 << 10
	// unpooledBuffer is the largest buffer that a connection may hold without reserving memory from a pool.
	unpooledBuffer = 16 << 10
	// pipelineBuffer is the size up to which a buffer grows for a pipeline of small commands.
	pipelineBuffer = 256 << 10
)

// errHugeRequest is the error of a command that is larger than what the pool has left.
const errHugeRequest = protocolError("the request does not fit in the memory set aside for requests; see --memory")

// readBuffer holds the bytes that have arrived and are not yet parsed.
type readBuffer struct {
	pool       *memoryPool
	buffer     []byte
	start, end int
	// filled says that the last read filled the buffer, so more is probably waiting.
	filled bool
}

func (in *readBuffer) unread() []byte { return in.buffer[in.start:in.end] }

// prepareRead makes space for a read. The buffer at most doubles, whatever size a command declares.
func (in *readBuffer) prepareRead(needed int) error {
	size, unread := len(in.buffer), in.end-in.start
	switch {
	case size == 0:
		in.resize(minBuffer)
	case unread == size:
		if !in.resize(min(2*size, max(needed+minBuffer, size+size/4))) {
			return errHugeRequest
		}
	case in.filled && size < pipelineBuffer && in.resize(2*size):
		// It has grown for a pipeline. If the pool is empty, the old size will do.
	case unread == 0 && !in.filled && size > unpooledBuffer && in.end <= size/4:
		in.resize(max(2*in.end, unpooledBuffer))
	case unread == 0 && size > pipelineBuffer:
		in.resize(unpooledBuffer)
	}
	if in.start > 0 {
		in.start, in.end = 0, copy(in.buffer, in.unread())
	}
	return nil
}

func (in *readBuffer) resize(size int) bool {
	if more := max(size, unpooledBuffer) - max(len(in.buffer), unpooledBuffer); more < 0 {
		in.pool.release(-more)
	} else if more > 0 && !in.pool.reserve(more) {
		return false
	}
	buffer := make([]byte, size)
	in.start, in.end, in.buffer = 0, copy(buffer, in.unread()), buffer
	return true
}

func (in *readBuffer) add(size int) {
	in.end += size
	in.filled = in.end == len(in.buffer)
}

func (in *readBuffer) close() { in.resize(0) }
