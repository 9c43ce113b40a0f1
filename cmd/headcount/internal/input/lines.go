package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxLine is the most bytes in a line, without its ending.
const maxLine = 1 << 20

var byteOrderMark = []byte("\ufeff")

// Lines calls take with the non-empty lines of text, in batches, as soon as they arrive.
// A line ends at LF, CRLF or CR. The slices are valid only during the call.
func Lines(text io.Reader, take func(lines [][]byte) error) error {
	buffer := make([]byte, maxLine+1)
	var split splitter
	for buffered := 0; ; {
		size, readErr := text.Read(buffer[buffered:min(buffered+bufferSize, len(buffer))])
		buffered += size
		// Only a clean end completes the last line: after a failure it may be cut short.
		if errors.Is(readErr, io.EOF) && buffered < len(buffer) {
			buffer[buffered] = '\n'
			buffered++
		}
		used, splitErr := split.scan(buffer[:buffered])
		if len(split.lines) > 0 {
			if err := take(split.lines); err != nil {
				return err
			}
		}
		buffered = copy(buffer, buffer[used:buffered])
		switch {
		case splitErr != nil:
			return splitErr
		case buffered > maxLine:
			return fmt.Errorf("line %d is longer than 1 MiB", split.ended+1)
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil:
			return fmt.Errorf("line %d: %w", split.ended+1, readErr)
		}
	}
}

type splitter struct {
	lines [][]byte
	ended int64
	// afterCR keeps the LF of a CRLF from counting as a line, even in the next piece of text.
	afterCR bool
}

// scan finds the whole lines in text, and returns where the rest starts.
func (s *splitter) scan(text []byte) (used int, err error) {
	s.lines = s.lines[:0]
	for i, b := range text {
		if b > '\r' {
			continue
		}
		if b == 0 {
			return used, fmt.Errorf("line %d has a NUL byte, so this is not text: unpack it, or save it as UTF-8", s.ended+1)
		}
		if b != '\n' && b != '\r' {
			continue
		}
		if b == '\r' || !s.afterCR || i > used {
			s.ended++
		}
		// Files that were joined with cat have byte order marks in the middle.
		if line := bytes.TrimPrefix(text[used:i], byteOrderMark); len(line) > 0 {
			s.lines = append(s.lines, line)
		}
		used, s.afterCR = i+1, b == '\r'
	}
	return used, nil
}
