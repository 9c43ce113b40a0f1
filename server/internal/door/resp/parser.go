package resp

import (
	"bytes"

	"github.com/headcount/headcount/server/internal/store/local"
)

const maxLine = 64 << 10

// limits bound a command's number of arguments and the size of each. errorPrefix starts the error for
// exceeding one.
type limits struct {
	arguments, bulk int
	errorPrefix     string
}

const maxArguments = 1 << 20

var limitsBeforeAuth = limits{arguments: 10, bulk: 16 << 10, errorPrefix: "unauthenticated"}

// protocolError ends a connection, since the next command's start is unknown.
type protocolError string

func (e protocolError) Error() string { return "ERR Protocol error: " + string(e) }

// parser reads commands from a buffer that fills bit by bit. It never allocates by a declared size.
type parser struct {
	limits limits
	// The progress on a command that has not arrived whole.
	declared, checked, offset int
	// needed is the size that the buffer must reach before parsing can continue.
	needed    int
	arguments [][]byte
}

// next reads the command at the start of data. Size is 0 if it is incomplete, and the next call
// must then pass the same bytes and more. The arguments last until data or the parser is next used.
func (p *parser) next(data []byte) (arguments [][]byte, size int, err error) {
	if len(data) == 0 || len(data) < p.needed {
		return nil, 0, nil
	}
	if data[0] != '*' {
		return p.nextInline(data)
	}
	resumed := p.offset > 0
	arguments, size, err = p.nextArray(data)
	if size > 0 && resumed {
		// The buffer may have moved since the first arguments were seen.
		return p.nextArray(data)
	}
	return arguments, size, err
}

func (p *parser) nextArray(data []byte) (arguments [][]byte, size int, err error) {
	if cap(p.arguments) > 4096 {
		p.arguments = nil
	}
	p.arguments = p.arguments[:0]
	collecting := p.offset == 0
	if collecting {
		count, end, err := cutLength(data, "mbulk", "multibulk")
		switch {
		case end == 0:
			return nil, 0, err
		case count > maxArguments:
			return nil, 0, protocolError("invalid multibulk length")
		case count > int64(p.limits.arguments):
			return nil, 0, protocolError(p.limits.errorPrefix + " multibulk length")
		}
		p.declared, p.checked, p.offset = int(max(count, 0)), 0, end
	}
	for ; p.checked < p.declared; p.checked++ {
		start, end, err := p.bulkAt(data, p.offset)
		if end == 0 {
			return nil, 0, err
		}
		if collecting {
			p.arguments = append(p.arguments, data[start:end:end])
		}
		p.offset = end + 2
	}
	size, p.offset, p.needed = p.offset, 0, 0
	return p.arguments, size, nil
}

// bulkAt finds the bytes of the argument at an offset. End is 0 if they have not all arrived.
func (p *parser) bulkAt(data []byte, offset int) (start, end int, err error) {
	if offset == len(data) {
		return 0, 0, nil
	}
	if data[offset] != '$' {
		return 0, 0, protocolError("expected '$', got '" + string(data[offset:offset+1]) + "'")
	}
	length, lineSize, err := cutLength(data[offset:], "bulk", "bulk")
	switch {
	case lineSize == 0:
		return 0, 0, err
	case length < 0 || length > local.MaxLength:
		return 0, 0, protocolError("invalid bulk length")
	case length > int64(p.limits.bulk):
		return 0, 0, protocolError(p.limits.errorPrefix + " bulk length")
	}
	start = offset + lineSize
	end = start + int(length)
	if end+2 > len(data) {
		p.needed = end + 2
		return 0, 0, nil
	}
	return start, end, nil
}

// cutLength reads the number in a line such as "$12\r\n". End is 0 if the line is incomplete.
func cutLength(data []byte, shortName, name string) (length int64, end int, err error) {
	// Nearly every length has one or two digits.
	if len(data) >= 5 && data[1]-'1' < 9 {
		if data[2] == '\r' {
			return int64(data[1] - '0'), 4, nil
		} else if data[2]-'0' < 10 && data[3] == '\r' {
			return int64(data[1]-'0')*10 + int64(data[2]-'0'), 5, nil
		}
	}
	at := bytes.IndexByte(data[:min(len(data), maxLine+1)], '\r')
	if at < 0 && len(data) > maxLine {
		return 0, 0, protocolError("too big " + shortName + " count string")
	} else if at < 0 || at+2 > len(data) {
		return 0, 0, nil
	}
	length, ok := local.ParseInteger(data[1:at])
	if !ok {
		return 0, 0, protocolError("invalid " + name + " length")
	}
	return length, at + 2, nil
}

func (p *parser) nextInline(data []byte) (arguments [][]byte, size int, err error) {
	at := bytes.IndexByte(data[p.offset:min(len(data), maxLine+1)], '\n')
	if at < 0 && len(data) > maxLine {
		return nil, 0, protocolError("too big inline request")
	} else if at < 0 {
		p.offset = len(data)
		return nil, 0, nil
	}
	size, p.offset = p.offset+at+1, 0
	arguments, ok := splitInline(data[:size-1])
	if !ok {
		return nil, 0, protocolError("unbalanced quotes in request")
	}
	return arguments, size, nil
}
