package sync

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	firstServerType = 0x80
	// maxHello fits the longest site and token that package wire takes.
	maxHello = 8200
	// entryBytes is about what a small entry takes as a parsed value, a change and a result.
	entryBytes = 384
	// visitBytes is the same for the twenty or so changes that a visit becomes.
	visitBytes = 6 << 10
	maxVisits  = 1024
)

var (
	errMessageTooLarge = fault.New(wire.CodeTooLarge, "a message may be at most %d bytes, as sent and once decompressed", wire.MaxMessage)
	errNoHello         = fault.New(wire.CodeMalformed, "the first frame must be a whole Hello")
	errServerFrame     = fault.New(wire.CodeMalformed, "a client may not send a server's frames")
	helloType          = wire.Append(nil, wire.Hello{})[0]
)

// step is a frame to act on. For a batch, it has the parsed entries.
type step struct {
	frame   wire.Frame
	entries []wire.Entry
}

// readError names a failure to read a message. Only a peer whose link still works will hear of it.
func readError(err error) *fault.Error {
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return busy("the message did not arrive in time")
	}
	return fault.New(wire.CodeMalformed, "the message is cut short")
}

// readHello takes the first frame alone off a message, so that an unknown peer cannot make the server
// hold more. It also returns the frame's size.
func readHello(message *bufio.Reader) (wire.Hello, int, error) {
	frameType, err := message.ReadByte()
	if err != nil {
		return wire.Hello{}, 0, readError(err)
	}
	size, err := binary.ReadUvarint(message)
	if err != nil || frameType != helloType {
		return wire.Hello{}, 0, errNoHello
	}
	if size > maxHello {
		return wire.Hello{}, 0, fault.New(wire.CodeTooLarge, "a Hello may be at most %d bytes", maxHello)
	}
	header := binary.AppendUvarint([]byte{frameType}, size)
	frame := slices.Concat(header, make([]byte, size))
	if _, err := io.ReadFull(message, frame[len(header):]); err != nil {
		return wire.Hello{}, 0, readError(err)
	}
	frames, err := wire.Parse(frame)
	if err != nil {
		return wire.Hello{}, 0, parseError("the Hello", err)
	}
	hello := frames[0].(wire.Hello)
	if hello.Version != wire.Version {
		return hello, 0, fault.New(wire.CodeUnsupported, "this server speaks protocol version %d, not %d", wire.Version, hello.Version)
	}
	return hello, len(frame), nil
}

// readMessage reads up to limit bytes, and takes memory only as they arrive.
func readMessage(source io.Reader, limit int, memory *allowance) ([]byte, error) {
	var message []byte
	for {
		if len(message) == cap(message) {
			more := min(max(3*len(message), 512), limit+1-len(message))
			if err := memory.grow(more); err != nil {
				return nil, err
			}
			message = slices.Grow(message, more)
		}
		read, err := source.Read(message[len(message):cap(message)])
		message = message[:len(message)+read]
		switch {
		case len(message) > limit:
			return nil, errMessageTooLarge
		case errors.Is(err, io.EOF):
			return message, nil
		case err != nil:
			return nil, readError(err)
		}
	}
}

func parseError(what string, err error) *fault.Error {
	if errors.Is(err, wire.ErrTooLarge) {
		return fault.New(wire.CodeTooLarge, "%s has a size or a count past the protocol's limits", what)
	}
	return fault.New(wire.CodeMalformed, "%s is cut short or malformed", what)
}

// decoder turns a message into steps, or finds a fault in it.
type decoder struct {
	memory   *allowance
	steps    []step
	batches  int
	visits   int
	inflated int
	hasDone  bool
}

// parse refuses a server's message unread, since only a client's has a limit on its frames.
func parse(what string, message []byte) ([]wire.Frame, error) {
	if len(message) > 0 && message[0] >= firstServerType {
		return nil, errServerFrame
	}
	frames, err := wire.Parse(message)
	if err != nil {
		return nil, parseError(what, err)
	}
	return frames, nil
}

func decode(message []byte, memory *allowance) ([]step, error) {
	frames, err := parse("a frame", message)
	if err != nil {
		return nil, err
	}
	d := decoder{memory: memory}
	for _, frame := range frames {
		switch frame := frame.(type) {
		case wire.Batch:
			err = d.batch(frame)
		case wire.Compressed:
			err = d.compressed(frame)
		case wire.Query, wire.Watch, wire.Unwatch, wire.Ping, wire.Here, wire.Follow:
			d.steps = append(d.steps, step{frame: frame})
		case wire.Done:
			// Each costs a round of the store and no budget. Done is optional, so the rest can be dropped.
			if !d.hasDone {
				d.steps, d.hasDone = append(d.steps, step{frame: frame}), true
			}
		case wire.Hello:
			err = fault.New(wire.CodeMalformed, "Hello may come only once")
		case wire.Unknown:
			err = fault.New(wire.CodeUnsupported, "frame type 0x%02x is unknown", frame.Type)
		default:
			err = errServerFrame
		}
		if err != nil {
			return nil, err
		}
	}
	return d.steps, fillHereURLs(d.steps)
}

func (d *decoder) batch(batch wire.Batch) error {
	d.batches++
	if d.batches > wire.MaxFrames {
		return fault.New(wire.CodeTooLarge, "a message may hold at most %d batches", wire.MaxFrames)
	}
	entries, err := wire.ParseEntries(batch.Entries)
	if err != nil {
		return parseError("a batch's entry", err)
	}
	d.steps = append(d.steps, step{frame: batch, entries: entries})
	size := len(entries) * entryBytes
	for _, entry := range entries {
		if entry.Registers != nil {
			size += len(entry.Registers.State())
		}
		if entry.Bits != nil {
			size += entry.Bits.MemorySize()
		}
		if entry.Visit != nil {
			size += visitBytes
			d.visits++
		}
	}
	if d.visits > maxVisits {
		return fault.New(wire.CodeTooLarge, "a message may hold at most %d visits", maxVisits)
	}
	return d.memory.grow(size)
}

func (d *decoder) compressed(frame wire.Compressed) error {
	d.inflated += frame.Size
	if d.inflated > wire.MaxMessage {
		return errMessageTooLarge
	}
	if err := d.memory.grow(frame.Size); err != nil {
		return err
	}
	message, err := inflate(frame)
	if err != nil {
		return err
	}
	frames, err := parse("a compressed frame", message)
	if err != nil {
		return err
	}
	for _, inner := range frames {
		batch, ok := inner.(wire.Batch)
		if !ok {
			return fault.New(wire.CodeMalformed, "a Compressed frame may hold only batches")
		}
		if err := d.batch(batch); err != nil {
			return err
		}
	}
	return nil
}

// fillHereURLs gives each Here without a URL that of the message's last visit.
func fillHereURLs(steps []step) error {
	var url string
	for _, step := range steps {
		for _, entry := range step.entries {
			if entry.Kind == wire.Visit {
				url = entry.Key
			}
		}
	}
	for i, step := range steps {
		if here, ok := step.frame.(wire.Here); ok && here.URL == "" {
			if url == "" {
				return fault.New(wire.CodeMalformed, "a Here needs a URL, or a visit in the same message")
			}
			steps[i].frame = wire.Here{Token: here.Token, URL: url}
		}
	}
	return nil
}
