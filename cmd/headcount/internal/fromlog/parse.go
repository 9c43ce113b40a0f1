package fromlog

import (
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// Cause is why a line is not counted.
type Cause string

// The faults of a line that cannot be read.
const (
	unknownFormat Cause = "not in a known format"
	cutShort      Cause = "cut short"
	notHTTP       Cause = "not an HTTP request"
	badTime       Cause = "with a time that cannot be read"
	noAddress     Cause = "with no client address"
	tooLong       Cause = "longer than 1 MiB"
)

const (
	commonTime = "02/Jan/2006:15:04:05 -0700"
	// absent is what a log has in place of a header that was not sent.
	absent = "-"
	// maxAhead keeps a request within the days that reports reach, which end with next year.
	maxAhead = 360 * 24 * time.Hour
)

// request is what a line says. In the common format, which has no headers, agent is empty.
type request struct {
	host, address   string
	method, target  string
	referrer, agent string
	status          int
	// timestamp is the time as the line spells it.
	timestamp string
	time      time.Time
}

// parse returns a line's request, or else its fault.
func parse(line string) (r request, fault Cause) {
	if strings.HasPrefix(line, "{") {
		r, fault = parseCaddy(line)
	} else {
		r, fault = parseCommon(line)
	}
	switch {
	case fault != "":
		return r, fault
	case r.method == "" || r.target == "" || strings.ContainsFunc(r.method, func(c rune) bool { return (c < 'A' || c > 'Z') && c != '-' }):
		return r, notHTTP
	case r.time.Year() < 1990 || time.Until(r.time) > maxAhead:
		return r, badTime
	}
	if r.address = clientAddress(r.address); r.address == "" || r.address == absent {
		return r, noAddress
	}
	return r, ""
}

// parseCommon reads [HOST] ADDRESS IDENT USER [TIME] "REQUEST" STATUS SIZE ["REFERRER" "AGENT" …].
func parseCommon(line string) (r request, fault Cause) {
	head, rest, found := strings.Cut(line, `] "`)
	bracket := strings.LastIndexByte(head, '[')
	if !found || bracket < 0 {
		return r, unknownFormat
	}
	r.host, r.address = parseClient(head[:bracket])
	r.timestamp = head[bracket+1:]
	var err error
	if r.time, err = time.Parse(commonTime, r.timestamp); err != nil {
		if r.time, err = time.Parse(time.RFC3339, r.timestamp); err != nil {
			return r, badTime
		}
	}
	requestLine, rest, closed := untilQuote(rest)
	status, rest := field(rest)
	size, rest := field(rest)
	if !closed || size == "" {
		return r, cutShort
	}
	if r.status, err = strconv.Atoi(status); err != nil {
		return r, unknownFormat
	}
	if rest, found = strings.CutPrefix(rest, `"`); found {
		r.referrer, rest, _ = untilQuote(rest)
		rest, found = strings.CutPrefix(strings.TrimLeft(rest, " "), `"`)
		if r.agent, _, closed = untilQuote(rest); !found || !closed {
			return r, cutShort
		}
		if r.agent == "" {
			r.agent = absent
		}
	} else if strings.Contains(rest, `] "`) {
		return r, cutShort
	}
	r.method, r.target, _ = strings.Cut(requestLine, " ")
	if version := strings.LastIndex(r.target, " HTTP/"); version >= 0 {
		r.target = r.target[:version]
	} else if !strings.HasPrefix(r.target, "/") || strings.Contains(r.target, " ") {
		return r, notHTTP
	}
	if strings.Contains(r.target, `\`) {
		r.target = logEscapes.Replace(r.target)
	}
	return r, ""
}

// logEscapes turns the escapes of Apache and nginx into those of a URL.
var logEscapes = strings.NewReplacer(`\\`, `%5C`, `\"`, `%22`, `\x`, `%`)

// parseClient reads the fields before the time. A user's name may have spaces, so a fourth field
// means a virtual host only if the second is not the usual empty IDENT.
func parseClient(fields string) (host, address string) {
	first, fields := field(fields)
	second, fields := field(fields)
	if _, fields = field(fields); fields != "" && second != absent {
		return first, second
	}
	return "", first
}

// field splits off a word, a quoted text or a list such as "a, b".
func field(text string) (value, rest string) {
	text = strings.TrimLeft(text, " ")
	if quoted, found := strings.CutPrefix(text, `"`); found {
		value, rest, _ = untilQuote(quoted)
		return value, strings.TrimLeft(rest, " ")
	}
	for i := range len(text) {
		if text[i] == ' ' && text[i-1] != ',' {
			return text[:i], strings.TrimLeft(text[i:], " ")
		}
	}
	return text, ""
}

// untilQuote splits text at the first quote that is not escaped. If that does not end a field, the
// line was cut and another runs on from it.
func untilQuote(text string) (value, rest string, closed bool) {
	for end := 0; ; end++ {
		next := strings.IndexByte(text[end:], '"')
		if next < 0 {
			return "", "", false
		}
		end += next
		value, rest = text[:end], text[end+1:]
		if backslashes := end - len(strings.TrimRight(value, `\`)); backslashes%2 == 0 {
			return value, rest, rest == "" || rest[0] == ' '
		}
	}
}

// clientAddress gives one spelling to the first of a list of addresses or host names, without its port.
func clientAddress(list string) string {
	first, _, _ := strings.Cut(list, ",")
	if first = strings.TrimSpace(first); !strings.Contains(first, ":") {
		return strings.ToLower(first)
	}
	if withPort, err := netip.ParseAddrPort(first); err == nil {
		return withPort.Addr().Unmap().String()
	}
	if address, err := netip.ParseAddr(strings.Trim(first, "[]")); err == nil {
		return address.Unmap().String()
	}
	return strings.ToLower(first[:strings.LastIndexByte(first, ':')])
}
