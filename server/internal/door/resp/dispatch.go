package resp

import (
	"strings"
	"unsafe"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store/local"
)

// call is a command with its arguments, the first of which is its name.
type call struct {
	*command
	arguments [][]byte
}

func (s *session) dispatch(arguments [][]byte) {
	c := call{lookUp(commands, arguments[0]), arguments}
	if c.command == nil && (is(arguments[0], "post") || is(arguments[0], "host:")) {
		// A web page is trying to pass an HTTP request off as commands.
		s.reply.rewind(replyOffset{})
		s.pendingReplies, s.quitting = 0, true
		return
	}
	s.pendingReplies++
	err := s.check(&c)
	switch {
	case err != nil && c.command != nil && c.name == "exec":
		s.endMulti()
		err = errorReplyf("EXECABORT Transaction discarded because of: %s", strings.TrimPrefix(err.Error(), "ERR "))
	case err != nil:
	case c.flags&immediate != 0:
		err = c.run(s, arguments)
		if err != nil {
			s.reply.writeError(err)
		}
		return
	case s.multi != nil:
		err = s.enqueue(c)
	default:
		s.transact([]call{c})
	}
	if err != nil {
		s.reply.writeError(err)
		if s.multi != nil {
			s.multi.aborted = true
		}
	}
}

// check resolves a call's subcommand, and checks its arity and permissions. An error from here also aborts
// a MULTI.
func (s *session) check(c *call) error {
	if c.command == nil {
		return unknownCommand(c.arguments)
	}
	if c.subcommands != nil && len(c.arguments) > 1 {
		parent := c.name
		c.command = lookUp(c.subcommands, c.arguments[1])
		if c.command == nil {
			return errorReplyf("ERR unknown subcommand '%s'. Try %s HELP.", truncate(c.arguments[1], 128), strings.ToUpper(parent))
		}
	}
	if count := len(c.arguments); count < -c.arity || c.arity > 0 && count != c.arity {
		return wrongArity(c.name)
	}
	if s.caller == nil {
		if c.flags&beforeAuth == 0 {
			return errorReply("NOAUTH Authentication required.")
		}
		return nil
	}
	if c.flags&(allKeys|listsKeys|countsKeys) != 0 && !s.caller.Covers(c.keyPrefix(), c.flags&writes != 0) {
		return errorReplyf("NOPERM this token has no permissions to run the '%s' command", c.name)
	}
	for i, key := range c.keys() {
		if len(key) > wire.MaxKey {
			return errorReplyf("ERR a key has at most %d bytes", wire.MaxKey)
		}
		if !s.caller.Covers(text(key), c.writesKey(i)) {
			return errorReply("NOPERM No permissions to access a key")
		}
	}
	return nil
}

// keyPrefix returns the prefix of all the keys that a command without key arguments can touch.
func (c call) keyPrefix() string {
	switch c.name {
	case "keys":
		return pattern(c.arguments[1]).prefix()
	case "scan":
		// Options that cannot be parsed fail the command when it runs.
		options, _ := parseScanOptions(c.arguments[2:])
		return options.pattern.prefix()
	}
	return ""
}

func (c call) keys() [][]byte {
	switch {
	case c.firstKey == 0:
		return nil
	case c.lastKey < 0:
		return c.arguments[c.firstKey:]
	}
	return c.arguments[c.firstKey : c.lastKey+1]
}

// slowRequestSize is the size of arguments from which their work is not done under locks.
const slowRequestSize = 64 << 10

// transact runs calls as one transaction, which is one record of the journal.
func (s *session) transact(calls []call) {
	size := 0
	for _, c := range calls {
		s.want(c)
		for _, argument := range c.arguments {
			size += sliceSize + len(argument)
		}
	}
	if size > slowRequestSize {
		s.tx.ExpectSlowWork()
	}
	start := s.reply.offset()
	err := s.tx.Run(func() {
		if s.executing {
			s.reply.array(len(calls))
		}
		for _, c := range calls {
			s.runCall(c)
		}
	})
	if err != nil {
		s.reply.rewind(start)
		s.reply.writeError(storageError(err))
	}
}

func (s *session) want(c call) {
	part := c.part()
	for i, key := range c.keys() {
		s.tx.Want(text(key), part, c.writesKey(i))
	}
	if c.flags&allKeys != 0 || c.flags&listsKeys != 0 && s.executing {
		s.tx.WantAll(c.flags&writes != 0)
	}
	if c.flags&slow != 0 {
		s.tx.ExpectSlowWork()
	}
}

func (c call) writesKey(index int) bool {
	return c.flags&writes != 0 && (index == 0 || c.flags&writesFirst == 0)
}

// part returns how much of a large bitmap the call uses.
func (c call) part() local.Part {
	switch {
	case c.flags&oneBit != 0:
		offset, _ := offsetOf(c.arguments[2], 1) // a bad one fails the command when it runs
		return local.PartOf(offset)
	case c.flags&headOnly != 0, c.flags&headOnlyIfBare != 0 && len(c.arguments) == -c.arity:
		return local.HeadOnly
	}
	return local.WholeValue
}

func (s *session) runCall(c call) {
	start, journalled := s.reply.offset(), s.tx.Journalled()
	if s.executing && s.isOverMemoryLimit() {
		s.reply.writeError(errHugeTransaction)
	} else if err := c.run(s, c.arguments); err != nil {
		s.reply.rewind(start)
		s.reply.writeError(err)
	}
	if s.tx.Journalled() != journalled {
		s.server.changes.Add(1)
	}
}

// isOverMemoryLimit reports whether a transaction has used all the memory that it may. Its commands so far
// stand, and the remaining ones fail.
func (s *session) isOverMemoryLimit() bool {
	return s.tx.Footprint()+s.reply.size() > 4*s.server.maxBulk()
}

func unknownCommand(arguments [][]byte) error {
	var shown string
	for _, argument := range arguments[1:] {
		if len(shown) >= 128 {
			break
		}
		shown += "'" + truncate(argument, 128-len(shown)) + "' "
	}
	if shown != "" {
		shown = ", with args beginning with: " + shown
	}
	return errorReplyf("ERR unknown command '%s'%s", truncate(arguments[0], 128), shown)
}

func wrongArity(name string) error {
	return errorReplyf("ERR wrong number of arguments for '%s' command", name)
}

// text views an argument as a string, which must not be kept: the buffer will be used again.
func text(argument []byte) string { return unsafe.String(unsafe.SliceData(argument), len(argument)) }

// texts is text for several arguments. The result is valid until the next call.
func (s *session) texts(arguments [][]byte) []string {
	s.keys = s.keys[:0]
	if cap(s.keys) > 1024 {
		s.keys = nil
	}
	for _, argument := range arguments {
		s.keys = append(s.keys, text(argument))
	}
	return s.keys
}

// is compares an argument with a keyword in lower case. Equal lengths keep Unicode's folding out.
func is(argument []byte, keyword string) bool {
	return len(argument) == len(keyword) && strings.EqualFold(text(argument), keyword)
}

func integerOf(argument []byte) (int64, error) {
	number, ok := local.ParseInteger(argument)
	if !ok {
		return 0, errNotInteger
	}
	return number, nil
}
