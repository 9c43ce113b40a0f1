package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const spaces = " \t\r\n\v\f"

// splitInline splits a typed line into words, with the quoting that redis-cli has.
func splitInline(line []byte) (words [][]byte, ok bool) {
	for {
		line = bytes.TrimLeft(line, spaces)
		if len(line) == 0 {
			return words, true
		}
		end := bytes.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			return append(words, line), true
		}
		word := line[:end:end]
		line = line[end:]
		if line[0] == '"' || line[0] == '\'' {
			if word, line, ok = appendQuoted(word, line); !ok {
				return nil, false
			}
		}
		words = append(words, word)
	}
}

// appendQuoted reads from an opening quote to the closing one, which must end the word.
func appendQuoted(word, line []byte) (longer, rest []byte, ok bool) {
	quote := line[0]
	for line = line[1:]; len(line) > 0; {
		b, size := line[0], 1
		switch {
		case b == quote:
			return word, line[1:], len(line) == 1 || strings.IndexByte(spaces, line[1]) >= 0
		case b != '\\' || len(line) == 1:
		case quote == '"':
			b, size = unescape(line)
		case line[1] == quote:
			b, size = quote, 2
		}
		word, line = append(word, b), line[size:]
	}
	return nil, nil, false
}

func unescape(escape []byte) (b byte, size int) {
	if escape[1] == 'x' && len(escape) >= 4 {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], escape[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if at := strings.IndexByte("nrtba", escape[1]); at >= 0 {
		return "\n\r\t\b\a"[at], 2
	}
	return escape[1], 2
}
