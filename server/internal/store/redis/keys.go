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
//	{SLOT}hc:note:BATCH   a dedupe key: the results of a batch's changes in a slot
//	{SLOT}hc:note:wait    written only to give WAIT a write to wait for
//	{hc}hc:swap:BATCH     a dedupe key: it says that a batch's swaps were made
//	{SLOT}hc:scratch[2]   part of a bitmap on its way in, only within a script
//	{presence}hc:snapshots  a hash of what each server tells the others
//	{presence}hc:editions   the edition and the deadline of each
//	{presence}hc:secret     the key with which visitors are hashed in them
const (
	recordsPrefix  = "{hc}hc:"
	recordsKey     = recordsPrefix + "records"
	recordNamesKey = recordsPrefix + "record-names"

	// These follow a slot's prefix.
	dedupeInfix     = "note:"
	swapDedupeInfix = "swap:"
	waitSuffix      = "note:wait"
	scratchSuffix   = "scratch"
	scratch2Suffix  = "scratch2"

	slotCount = 16384
)

// snapshotKeys are the KEYS of snapshots.lua, in order.
var snapshotKeys = []string{"{presence}hc:editions", "{presence}hc:snapshots", "{presence}hc:secret"}

var internalKeyPattern = regexp.MustCompile(`^\{[0-9a-z]+\}hc:`)

func isInternalKey(key string) bool {
	return strings.HasPrefix(key, "{") && internalKeyPattern.MatchString(key)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func markKey(writer string) string { return "{" + digest(writer) + "}hc:mark" }

// slotPrefix returns the prefix of the internal keys in a key's slot. A single server is all one slot.
func (e *engine) slotPrefix(key string) string {
	if e.cluster == nil {
		return recordsPrefix
	}
	return slotPrefixes()[slotOf(key)]
}

// slotPrefixes uses the smallest number that hashes to each slot, so all servers agree.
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
