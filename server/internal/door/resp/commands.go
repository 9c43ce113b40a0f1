package resp

import "strings"

type flag uint16

const (
	writes flag = 1 << iota
	// writesFirst says that the keys after the first are only read, and before anything is written.
	writesFirst
	// These say what a command reads of a large bitmap, if not all of it. Bare means with no options.
	headOnly
	headOnlyIfBare
	oneBit
	// slow commands may have much to do however small their keys are.
	slow
	// allKeys locks every key.
	allKeys
	// listsKeys does so only inside a MULTI.
	listsKeys
	// countsKeys reveals something about all keys, and locks none.
	countsKeys
	beforeAuth
	// immediate commands are never queued.
	immediate
)

type row struct {
	// name is in lower case, and "parent|child" for a subcommand.
	name string
	// arity counts the name too. A negative one is a minimum.
	arity int
	flags flag
	// The keys are the arguments from firstKey to lastKey, or to the end if that is -1.
	firstKey, lastKey int
	// run writes one reply, or returns the error to send in its place.
	run     func(s *session, arguments [][]byte) error
	summary string
}

type command struct {
	row
	subcommands map[string]*command
}

func rows() []row {
	return []row{
		{"pfadd", -2, writes, 1, 1, pfadd, "Adds elements to a HyperLogLog."},
		{"pfcount", -2, 0, 1, -1, pfcount, "Estimates the size of a union of HyperLogLogs."},
		{"pfmerge", -2, writes | writesFirst, 1, -1, pfmerge, "Merges HyperLogLogs into the first."},

		{"setbit", 4, writes | oneBit, 1, 1, setbit, "Sets or clears a bit."},
		{"getbit", 3, oneBit, 1, 1, getbit, "Reads a bit."},
		{"bitcount", -2, headOnlyIfBare, 1, 1, bitcount, "Counts the set bits."},
		{"bitpos", -3, 0, 1, 1, bitpos, "Finds the first set or clear bit."},
		{"bitop", -4, writes | writesFirst | slow, 2, -1, bitop, "Combines bitmaps into a key."},
		{"bitfield", -2, writes, 1, 1, bitfield(true), "Reads and changes integers inside a string."},
		{"bitfield_ro", -2, 0, 1, 1, bitfield(false), "Reads integers inside a string."},

		{"get", 2, 0, 1, 1, get, "Reads a value as a string."},
		{"set", -3, writes | headOnlyIfBare, 1, 1, set, "Replaces a value with a string."},
		{"mget", -2, 0, 1, -1, mget, "Reads several values."},
		{"append", 3, writes, 1, 1, appendString, "Lengthens a string."},
		{"getrange", 4, 0, 1, 1, getrange, "Reads part of a string."},
		{"setrange", 4, writes, 1, 1, setrange, "Overwrites part of a string."},
		{"strlen", 2, headOnly, 1, 1, strlen, "Gives a string's length."},
		{"incr", 2, writes | headOnly, 1, 1, increment(1), "Adds one to a counter."},
		{"incrby", 3, writes | headOnly, 1, 1, increment(1), "Adds to a counter."},
		{"decr", 2, writes | headOnly, 1, 1, increment(-1), "Takes one from a counter."},
		{"decrby", 3, writes | headOnly, 1, 1, increment(-1), "Takes from a counter."},

		{"del", -2, writes | headOnly, 1, -1, del, "Deletes keys."},
		{"unlink", -2, writes | headOnly, 1, -1, del, "Deletes keys."},
		{"exists", -2, headOnly, 1, -1, exists, "Counts the keys that exist."},
		{"type", 2, headOnly, 1, 1, typeOf, "Gives a key's type, which is string or none."},
		{"rename", 3, writes, 1, 2, rename, "Moves a value to another key."},
		{"expire", -3, writes | headOnly, 1, 1, seconds.expire, "Expires a key after some seconds."},
		{"pexpire", -3, writes | headOnly, 1, 1, milliseconds.expire, "Expires a key after some milliseconds."},
		{"expireat", -3, writes | headOnly, 1, 1, unixSeconds.expire, "Expires a key at a Unix time."},
		{"pexpireat", -3, writes | headOnly, 1, 1, unixMilliseconds.expire, "Expires a key at a Unix time in milliseconds."},
		{"ttl", 2, headOnly, 1, 1, seconds.report, "Gives the seconds until a key expires."},
		{"pttl", 2, headOnly, 1, 1, milliseconds.report, "Gives the milliseconds until a key expires."},
		{"expiretime", 2, headOnly, 1, 1, unixSeconds.report, "Gives the Unix time at which a key expires."},
		{"pexpiretime", 2, headOnly, 1, 1, unixMilliseconds.report, "Gives the Unix time in milliseconds at which a key expires."},
		{"persist", 2, writes | headOnly, 1, 1, persist, "Keeps a key from expiring."},
		{"scan", -2, listsKeys, 0, 0, scan, "Lists keys, some at a time."},
		{"keys", 2, listsKeys, 0, 0, keys, "Lists the keys that match a pattern."},
		{"dbsize", 1, countsKeys, 0, 0, dbsize, "Counts all keys."},
		{"flushdb", -1, writes | allKeys, 0, 0, flush, "Deletes all keys."},
		{"flushall", -1, writes | allKeys, 0, 0, flush, "Deletes all keys."},
		{"memory", -2, 0, 0, 0, nil, "Reports on memory."},
		{"memory|usage", -3, headOnly, 2, 2, memoryUsage, "Gives the bytes that a key takes in memory."},

		{"multi", 1, immediate, 0, 0, beginMulti, "Starts a transaction."},
		{"exec", 1, immediate, 0, 0, exec, "Runs a transaction."},
		{"discard", 1, immediate, 0, 0, discard, "Drops a transaction."},
		{"hello", -1, beforeAuth, 0, 0, hello, "Chooses the protocol's version."},
		{"auth", -2, beforeAuth, 0, 0, auth, "Shows a token."},
		{"ping", -1, 0, 0, 0, ping, "Checks the connection."},
		{"echo", 2, 0, 0, 0, echo, "Repeats its argument."},
		{"select", 2, 0, 0, 0, selectDatabase, "Chooses database 0, the only one."},
		{"quit", -1, beforeAuth | immediate, 0, 0, quit, "Hangs up."},
		{"client", -2, 0, 0, 0, nil, "Names and lists connections."},
		{"client|id", 2, 0, 0, 0, clientID, "Gives this connection's number."},
		{"client|getname", 2, 0, 0, 0, clientGetName, "Gives this connection's name."},
		{"client|setname", 3, 0, 0, 0, clientSetName, "Names this connection."},
		{"client|setinfo", 4, 0, 0, 0, clientSetInfo, "Names this connection's library."},
		{"client|info", 2, 0, 0, 0, clientInfo, "Describes this connection."},
		{"client|list", 2, 0, 0, 0, clientList, "Describes all connections."},

		{"info", -1, 0, 0, 0, info, "Describes the server."},
		{"command", -1, 0, 0, 0, commandInfo, "Describes the commands."},
		{"command|count", 2, 0, 0, 0, commandCount, "Counts the commands."},
		{"command|list", 2, 0, 0, 0, commandList, "Names the commands."},
		{"command|info", -2, 0, 0, 0, commandInfo, "Gives commands' arities and keys."},
		{"command|docs", -2, 0, 0, 0, commandDocs, "Gives commands' summaries."},
		{"config", -2, 0, 0, 0, nil, "Reads settings."},
		{"config|get", -3, 0, 0, 0, configGet, "Reads the settings that match patterns."},
		{"config|resetstat", 2, 0, 0, 0, resetStatistics, "Resets the totals in INFO."},
		{"function", -2, 0, 0, 0, nil, "For test harnesses: there are no functions."},
		{"function|flush", -2, 0, 0, 0, flushNothing, "Does nothing."},
		{"script", -2, 0, 0, 0, nil, "For test harnesses: there are no scripts."},
		{"script|flush", -2, 0, 0, 0, flushNothing, "Does nothing."},
	}
}

var commands = map[string]*command{}

// The table is filled here because COMMAND, which is in it, also reads it.
func init() {
	for _, r := range rows() {
		parentName, child, isChild := strings.Cut(r.name, "|")
		if !isChild {
			commands[r.name] = &command{row: r}
			continue
		}
		parent := commands[parentName]
		if parent.subcommands == nil {
			parent.subcommands = map[string]*command{"help": {row: row{parentName + "|help", 2, 0, 0, 0, parent.help, "Lists the subcommands."}}}
		}
		parent.subcommands[child] = &command{row: r}
	}
}

func lookUp(table map[string]*command, name []byte) *command {
	var lower [16]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, b := range name {
		if b-'A' < 26 {
			b += 'a' - 'A'
		}
		lower[i] = b
	}
	return table[string(lower[:len(name)])]
}
