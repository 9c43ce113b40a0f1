// Package wire holds the frames of the sync protocol, which docs/reference/protocol.md specifies.
//
// A websocket message, like the body of a POST, is one or more frames. Parsing checks every
// length against the input and the limits below, so it allocates in proportion to what it reads.
package wire

import (
	"encoding/binary"
	"errors"
)

const (
	// Version is the protocol version that Hello carries.
	Version = 1
	// Subprotocol names that version in the websocket handshake.
	Subprotocol = "headcount.v1"
)

// Limits that both sides keep. Later versions may raise them, and never lower them.
const (
	// MaxMessage is the most bytes in a message, both as sent and once decompressed.
	MaxMessage = 1 << 20
	// MaxFrames is the most frames in a client's message.
	MaxFrames = 256
	// MaxEntries is the most entries in a batch.
	MaxEntries = 1024
	// MaxKey is the most bytes in a key.
	MaxKey = 1024
	// MaxUnion is the most keys in one Query.
	MaxUnion = 1024
	// MaxWatches is the most watches on a connection.
	MaxWatches = 128
	// Window is how far a batch's number may run ahead of the writer's first unapplied one.
	Window = 64
	// MaxAgeMillis is how long after its sealing a batch may still be sent: seven days.
	MaxAgeMillis = 7 * 24 * 60 * 60 * 1000

	maxText = 4096
)

var (
	// ErrMalformed means that the bytes are cut short or are not what their place requires.
	ErrMalformed = errors.New("malformed frame")
	// ErrTooLarge means that a size or a count is past one of the limits.
	ErrTooLarge = errors.New("frame exceeds a protocol limit")
)

// Frame is one of the frame types of this package, as a value.
type Frame interface {
	frameType() byte
	appendPayload(dst []byte) []byte
}

// Append appends frame to a message.
func Append(message []byte, frame Frame) []byte {
	message = append(message, frame.frameType())
	return prefixLength(frame.appendPayload(message), len(message))
}

// Parse splits a message into its frames, whose byte slices point into message.
// It returns no frames unless all of them are well formed.
func Parse(message []byte) ([]Frame, error) {
	if len(message) > MaxMessage {
		return nil, ErrTooLarge
	}
	if len(message) == 0 {
		return nil, ErrMalformed
	}
	var frames []Frame
	for in := (reader{rest: message}); len(in.rest) > 0; {
		frameType := in.byte()
		payload := reader{rest: in.bytes(MaxMessage)}
		if in.err != nil {
			return nil, in.err
		}
		fromClient := frameType < firstServerType
		if len(frames) >= MaxFrames && (fromClient || message[0] < firstServerType) {
			return nil, ErrTooLarge
		}
		frames = append(frames, parseFrame(frameType, &payload))
		// A server's frames may gain fields at their end; a client's must be understood whole.
		if fromClient && len(payload.rest) > 0 {
			payload.fail(ErrMalformed)
		}
		if payload.err != nil {
			return nil, payload.err
		}
	}
	return frames, nil
}

// prefixLength puts the length of buffer[start:] in front of it.
func prefixLength(buffer []byte, start int) []byte {
	var scratch [binary.MaxVarintLen64]byte
	prefix := binary.AppendUvarint(scratch[:0], uint64(len(buffer)-start))
	end := len(buffer)
	buffer = append(buffer, prefix...)
	copy(buffer[start+len(prefix):], buffer[start:end])
	copy(buffer[start:], prefix)
	return buffer
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		dst = binary.AppendUvarint(dst, number)
	}
	return dst
}
