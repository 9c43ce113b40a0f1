package resp

import "strings"

// Matching takes time in proportion to a pattern's length, under a shard's lock.
const (
	maxPattern     = 4096
	errLongPattern = errorReply("ERR a pattern has at most 4096 bytes")
)

// pattern is one of Redis's globs. Unlike path.Match, it works on bytes and no pattern is an error.
type pattern string

// prefix returns what every match starts with.
func (p pattern) prefix() string {
	if at := strings.IndexAny(string(p), `*?[\`); at >= 0 {
		return string(p[:at])
	}
	return string(p)
}

// matches goes back only to the latest star, so no pattern takes exponential time.
func (p pattern) matches(name string) bool {
	var afterStar pattern
	var nameAtStar string
	starred := false
	for name != "" {
		if strings.HasPrefix(string(p), "*") {
			p = p[1:]
			afterStar, nameAtStar, starred = p, name, true
		} else if rest, ok := p.cut(name[0]); ok {
			p, name = rest, name[1:]
		} else if starred {
			nameAtStar = nameAtStar[1:]
			p, name = afterStar, nameAtStar
		} else {
			return false
		}
	}
	return strings.TrimLeft(string(p), "*") == ""
}

// cut matches one byte against the pattern's first item.
func (p pattern) cut(b byte) (rest pattern, ok bool) {
	switch {
	case p == "":
		return "", false
	case p[0] == '[':
		return p[1:].cutClass(b)
	case p[0] == '\\' && len(p) > 1:
		return p[2:], p[1] == b
	}
	return p[1:], p[0] == '?' || p[0] == b
}

func (p pattern) cutClass(b byte) (rest pattern, ok bool) {
	negated := p != "" && p[0] == '^'
	if negated {
		p = p[1:]
	}
	for p != "" && p[0] != ']' {
		switch {
		case p[0] == '\\' && len(p) > 1:
			ok, p = ok || p[1] == b, p[2:]
		case len(p) > 2 && p[1] == '-':
			ok, p = ok || min(p[0], p[2]) <= b && b <= max(p[0], p[2]), p[3:]
		default:
			ok, p = ok || p[0] == b, p[1:]
		}
	}
	return p[min(1, len(p)):], ok != negated
}
