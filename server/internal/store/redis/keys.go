package redis

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Beside the users' keys, the engine holds these. All have a hash tag, and then "hc:".
//
//	{hc}hc:records        a hash of all records, with the format's version under "format"
//	{hc}hc:record-names   their names, in a sorted set
//	{WRITER}hc:mark       a writer's mark, named by a hash of it and its credentials
//	{SLOT}hc:note:BATCH   what a batch did in a slot
//	{SLOT}hc:scratch[2]   part of a bitmap on its way in, only within a script
//	{presence}hc:snapshots  a hash of what each server tells the others
//	{presence}hc:editions   the edition and the deadline of each
//	{presence}hc:secret     what visitors are hashed under in them
const (
	recordsKey     = "{hc}hc:records"
	recordNamesKey = "{hc}hc:record-names"

	slotCount = 16384
)

var ownKeys = regexp.MustCompile(`^\{[0-9a-z]+\}hc:`)

func isOwnKey(key string) bool { return strings.HasPrefix(key, "{") && ownKeys.MatchString(key) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func markKey(writer string) string { return "{" + digest(writer) + "}hc:mark" }

// slotPrefix starts the store's own keys in the slot of a key. A single server is all one slot.
func (e *engine) slotPrefix(key string) string {
	if e.cluster == nil {
		return "{hc}hc:"
	}
	return slotPrefixes()[slotOf(key)]
}

// slotPrefixes uses the least number that hashes to each slot, so all servers agree.
var slotPrefixes = sync.OnceValue(func() *[slotCount]string {
	var prefixes [slotCount]string
	for number, left := int64(0), slotCount; left > 0; number++ {
		tag := strconv.FormatInt(number, 36)
		if slot := slotOf(tag); prefixes[slot] == "" {
			prefixes[slot] = "{" + tag + "}hc:"
			left--
		}
	}
	return &prefixes
})

// slotOf is the CRC-16/XMODEM of a key's hash tag, or of all of it. go-redis does not export its own.
func slotOf(key string) uint16 {
	if _, rest, opened := strings.Cut(key, "{"); opened {
		if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
			key = tag
		}
	}
	var crc uint16
	for i := range len(key) {
		x := crc>>8 ^ uint16(key[i])
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return crc % slotCount
}
