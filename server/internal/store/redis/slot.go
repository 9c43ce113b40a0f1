package redis

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

var (
	operationNames = map[store.Op]string{
		store.Raise: "raise", store.SetBits: "set", store.ClearBits: "clear", store.Increment: "increment", store.Delete: "delete", store.Expire: "expire",
		store.DeleteUnlessPositive: "delete-unless-positive",
	}
	typeNeeded = map[store.Op]store.Type{store.Raise: store.HLL, store.SetBits: store.Bitmap, store.ClearBits: store.Bitmap, store.Increment: store.Counter}

	errReply = errors.New("a script's reply does not fit its request")
)

// slot is what a round does in one slot, with one run of apply.lua.
type slot struct {
	prefix string
	parts  []*part
	// raises has each key's last operation, if that is a raise into which later raises can be merged.
	raises map[string]*operation
	// touched has the keys that the last part changes. A later raise of one must run after that change, so it
	// cannot be merged.
	touched map[string]bool
}

// part is one batch's operations in a slot.
type part struct {
	job        *job
	operations []*operation
}

// operation is a change, or several raises merged into one.
type operation struct {
	*store.Change
	merged *hll.Sketch
	// owners are the changes that get its result.
	owners []owner
}

type owner struct {
	job    *job
	change int
}

func (e *engine) plan(slots map[string]*slot, j *job) {
	j.results = make([]store.Result, len(j.Changes))
	planned, deletes := 0, j.submission.isOneDeletion()
	for i := range j.Changes {
		change := &j.Changes[i]
		if len(change.Key) > wire.MaxKey || isInternalKey(change.Key) {
			j.results[i].Err = fault.New(wire.CodeInvalidKey, "a key has at most %d bytes, and does not start with a hash tag and hc:", wire.MaxKey)
			continue
		}
		weight := weightOf(change)
		if planned+weight > maxBatchWeight {
			j.results[i].Err = fault.New(wire.CodeTooLarge, "with --store, a batch may hold %d MiB of flat bitmaps", maxBatchWeight>>20)
			continue
		}
		if change.Bits != nil && !e.takesBits(change) {
			j.results[i].Err = tooLong(change.Key)
			continue
		}
		planned += weight
		prefix := e.slotPrefix(change.Key)
		script := prefix
		if deletes {
			script += "deletions" // a full engine refuses a script that has anything else
		}
		if slots[script] == nil {
			slots[script] = &slot{prefix: prefix, raises: map[string]*operation{}}
		}
		slots[script].add(owner{j, i}, change)
	}
}

func (s *slot) add(by owner, change *store.Change) {
	if len(s.parts) == 0 || s.parts[len(s.parts)-1].job != by.job {
		s.parts, s.touched = append(s.parts, &part{job: by.job}), nil
	}
	next, current, earlier := &operation{Change: change, owners: []owner{by}}, s.parts[len(s.parts)-1], s.raises[change.Key]
	switch {
	case change.Op != store.Raise || by.job.Mark == nil || s.touched[change.Key]:
		current.operations = append(current.operations, next)
		delete(s.raises, change.Key)
		if by.job.Mark != nil {
			if s.touched == nil {
				s.touched = map[string]bool{}
			}
			s.touched[change.Key] = true
		}
	case earlier == nil:
		// A raise is idempotent, so it goes in a part with no dedupe key, where other batches' raises can be
		// merged into it.
		s.raises[change.Key] = next
		s.parts = slices.Insert(s.parts, len(s.parts)-1, &part{operations: []*operation{next}})
	default:
		if earlier.merged == nil {
			earlier.merged = earlier.Registers.Clone()
		}
		earlier.merged.Merge(change.Registers)
		earlier.owners = append(earlier.owners, by)
	}
}

// request builds the call of the script. Waits says whether a WAIT will follow it.
func (s *slot) request(waits bool) *request {
	s.parts = slices.DeleteFunc(s.parts, func(p *part) bool { return len(p.operations) == 0 })
	var keys []string
	indexes := map[string]int{}
	index := func(key string) int {
		if indexes[key] == 0 {
			keys = append(keys, key)
			indexes[key] = len(keys)
		}
		return indexes[key]
	}
	if s.has(func(o *operation) bool { return o.Bits != nil && o.Bits.Count() > fewBits }) {
		index(s.prefix + scratchSuffix)
		index(s.prefix + scratch2Suffix)
	}
	var arguments []any
	for _, p := range s.parts {
		if p.job == nil {
			arguments = append(arguments, 0, 0, len(p.operations))
		} else {
			dedupeKey, ttl := p.job.dedupeKey(s.prefix, dedupeInfix)
			arguments = append(arguments, index(dedupeKey), ttl, len(p.operations))
		}
		for _, o := range p.operations {
			name, payload := o.encode()
			arguments = append(arguments, name, index(o.Key), payload, o.Deadline, o.minLength(), o.owners[0].job.Mark == nil)
		}
	}
	if waits && !slices.ContainsFunc(s.parts, func(p *part) bool { return p.job != nil }) {
		// A repeated raise writes nothing, and from Redis 7.2 on WAIT would then not wait for the first copy.
		s.parts, arguments = append(s.parts, new(part)), append(arguments, index(s.prefix+waitSuffix), replicaTimeout.Milliseconds(), 0)
	}
	if !s.has(func(o *operation) bool { return o.Op != store.Delete }) {
		return deleteScript.call(keys, arguments...)
	}
	return applyScript.call(keys, arguments...)
}

func (s *slot) has(wanted func(*operation) bool) bool {
	return slices.ContainsFunc(s.parts, func(p *part) bool { return slices.ContainsFunc(p.operations, wanted) })
}

// minLength is the length to which the script grows a bitmap before it changes any bit.
func (o *operation) minLength() uint64 {
	length := min(o.Length, 512<<20)
	if o.Bits != nil {
		highest, _ := o.Bits.Max()
		length = max(length, uint64(highest)/8+1)
	}
	return length
}

func (o *operation) encode() (name string, payload []byte) {
	name, payload = operationNames[o.Op], []byte{}
	switch {
	case o.Op == store.Raise:
		registers := o.Registers
		if o.merged != nil {
			registers = o.merged
		}
		for register := range registers.All() {
			payload = appendElement(payload, register)
		}
	case o.Op == store.Increment:
		payload = strconv.AppendInt(payload, o.Amount, 10)
	case o.Bits != nil:
		payload = encodeBits(o.Bits)
	}
	return name, payload
}

// assignResults gives each change its result from the script's reply.
func (s *slot) assignResults(reply any) error {
	lines, _ := reply.([]any)
	if len(lines) != len(s.parts) {
		return errReply
	}
	for i, p := range s.parts {
		line, _ := lines[i].(string)
		words := strings.Fields(line)
		for k, o := range p.operations {
			// A retry can have more changes than its dedupe key has results, if more of it was accepted than of the
			// first copy.
			word := "0"
			if k < len(words) {
				word = words[k]
			}
			result := o.resultOf(word)
			for _, by := range o.owners {
				by.job.results[by.change] = result
				result.Created = false // only the first of some merged raises created the key
			}
		}
	}
	return nil
}

func (o *operation) resultOf(word string) (result store.Result) {
	switch word[0] {
	case 'w':
		result.Err = store.WrongType(o.Key, typeNeeded[o.Op])
	case 'o':
		result.Err = store.Overflow(o.Key)
	case 'h':
		result.Err = fault.New(wire.CodeOutOfRange, "these bits would make %.80q start with HYLL, which the engine takes for an HLL", o.Key)
	case 'l':
		result.Err = tooLong(o.Key)
	case 'e':
		result.Err = fault.New(wire.CodeUnsupported, "the engine refused a command on %.80q: check the rights of the store's user", o.Key)
	default:
		result.Changed, result.Created, result.Count = word[0]&1 != 0, word[0]&2 != 0, countOf(word[1:])
	}
	return result
}

// countOf parses a count. A missing one is 0.
func countOf(text string) int64 {
	count, _ := strconv.ParseInt(text, 10, 64)
	return count
}

func (s *slot) fail(err error) {
	for _, p := range s.parts {
		for _, o := range p.operations {
			for _, by := range o.owners {
				by.job.fail(err)
			}
		}
	}
}
