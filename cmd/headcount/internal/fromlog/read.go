package fromlog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

const maxLine = 1 << 20

// requests calls take for each line that is not blank, with its request or its fault.
func requests(text io.Reader, take func(number int64, r *request, fault Cause) error) error {
	lines := bufio.NewReaderSize(text, maxLine)
	var r request
	for number, combined := int64(1), false; ; number++ {
		raw, err := lines.ReadSlice('\n')
		// Joined files have byte order marks inside, and a log that was truncated in place has NULs.
		line := strings.Trim(string(raw), "\ufeff\x00 \t\r\n")
		var fault Cause
		for errors.Is(err, bufio.ErrBufferFull) {
			if line != "" {
				fault = tooLong
			}
			raw, err = lines.ReadSlice('\n')
			line = strings.Trim(string(raw), "\x00 \t\r\n")
		}
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if line != "" || fault != "" {
			if fault == "" {
				r, fault = parse(line)
			}
			if fault == "" {
				// The start of a combined line, which is still being written, reads as a common one.
				if last && combined && r.agent == "" {
					fault = cutShort
				}
				combined = r.agent != ""
			}
			if err := take(number, &r, fault); err != nil {
				return err
			}
		}
		if last {
			return nil
		}
	}
}
