package local

import (
	"math/bits"
	"strings"
	"sync"

	"github.com/headcount/headcount/server/internal/store/local/table"
)

// Keys and private records have shards of their own, so that a flush can drop the former whole.
// There are 64 in all, so that a set of them is one word.
const (
	shardCount    = 64
	keyShardCount = 48

	allShards shardSet = 1<<shardCount - 1
	keyShards shardSet = 1<<keyShardCount - 1
)

const (
	// flagUnindexed says that the expiry index on disk lacks this key's deadline.
	flagUnindexed = table.FirstFlag << iota
	// flagCounted says that PFCOUNT came after the last change, which Redis shows in an HLL's header.
	flagCounted
)

type shardSet uint64

// namespace tells keys from private records.
type namespace byte

const (
	public namespace = iota
	private
)

func (n namespace) shardOf(hash uint64) int {
	if n == private {
		return keyShardCount + int(hash>>32*(shardCount-keyShardCount)>>32)
	}
	return int(hash >> 32 * keyShardCount >> 32)
}

func namespaceOf(shard int) namespace {
	if shard >= keyShardCount {
		return private
	}
	return public
}

func (s *Store) space(n namespace) uint32 {
	if n == private {
		return privateSpace
	}
	return s.epoch.Load()
}

func (s *Store) shardOf(n namespace, hash uint64) *shard { return &s.shards[n.shardOf(hash)] }

type shard struct {
	mutex sync.RWMutex
	table table.Table
	// large holds the values of the table's kindLargeBits entries.
	large      map[string]*largeBits
	largeBytes int
	// replaced has, for dirty keys, the large bitmaps that they no longer hold and the disk still does.
	replaced map[string][]deadChunks
	// reserved has the hashes of the keys that detached transactions hold.
	reserved map[uint64]chan struct{}
	followed map[string]followed
	// drops rises when entries leave the table, which may hide a change from one who read the disk before.
	drops uint64
	// complete says that the disk has no key that the table lacks, so a miss need not look there.
	complete bool
	// lastGroup is the journal group of the latest change.
	lastGroup uint64
	// The reported numbers are this shard's part of the store's sums.
	reportedBytes, reportedOnHeap, reportedDirty int
	// recentMisses has the hashes of keys that were lately read from disk and not cached.
	recentMisses [256]uint32
}

// lock takes locks in one order, so that transactions cannot deadlock.
func (s *Store) lock(set shardSet) {
	for ; set != 0; set &= set - 1 {
		s.shards[bits.TrailingZeros64(uint64(set))].mutex.Lock()
	}
}

// unlock also compacts the shards and brings the store's sums up to date.
func (s *Store) unlock(set shardSet) {
	for ; set != 0; set &= set - 1 {
		sh := &s.shards[bits.TrailingZeros64(uint64(set))]
		if sh.table.NeedsCompaction() && !s.corrupt.Load() {
			sh.table.Compact()
		}
		if bytes := sh.table.Bytes() + sh.largeBytes; bytes != sh.reportedBytes {
			s.resident.Add(int64(bytes - sh.reportedBytes))
			sh.reportedBytes = bytes
		}
		if sh.largeBytes != sh.reportedOnHeap {
			s.onHeap.Add(int64(sh.largeBytes - sh.reportedOnHeap))
			sh.reportedOnHeap = sh.largeBytes
		}
		if dirty := sh.table.Dirty(); dirty != sh.reportedDirty {
			s.dirty.Add(int64(dirty - sh.reportedDirty))
			sh.reportedDirty = dirty
		}
		sh.mutex.Unlock()
	}
}

func (sh *shard) valueOf(entry table.Entry) value {
	v := value{kind: entry.Kind(), deadline: entry.Deadline(), data: entry.Value()}
	if v.kind == kindLargeBits {
		v.large = sh.large[string(entry.Key())]
	}
	return v
}

// put replaces the cell's value in the table, without marking it dirty.
func (c *cell) put(next value) {
	if c.large != next.large {
		c.shard.replaceLarge(strings.Clone(c.key), next.large)
	}
	c.shard.account(next.large)
	c.entry = c.shard.table.Put(c.entry, c.hash, c.key, next.kind, next.deadline, next.data)
	c.value = next
	c.data = c.entry.Value()
}

// replaceLarge gives a key another large bitmap, or none.
func (sh *shard) replaceLarge(key string, next *largeBits) {
	if sh.large == nil {
		sh.large, sh.replaced = map[string]*largeBits{}, map[string][]deadChunks{}
	}
	if old := sh.large[key]; old != nil && old.stored {
		sh.replaced[key] = append(sh.replaced[key], deadChunks{old.prefix, old.size})
	}
	sh.dropLarge(key)
	if next != nil {
		sh.large[key], next.published = next, true
	}
}

// account brings largeBytes up to date with one of the shard's bitmaps, which may be nil.
func (sh *shard) account(l *largeBits) {
	if l != nil {
		size := l.memorySize()
		sh.largeBytes += size - l.accounted
		l.accounted = size
	}
}

func (sh *shard) dropLarge(key string) {
	if large := sh.large[key]; large != nil {
		sh.largeBytes -= large.accounted
		large.accounted = 0
		delete(sh.large, key)
	}
}

// repeatsMiss records a cache miss, and reports whether the same key missed a short while ago.
func (sh *shard) repeatsMiss(hash uint64) bool {
	slot := &sh.recentMisses[byte(hash)]
	again := *slot == uint32(hash)
	*slot = uint32(hash)
	return again
}

func (sh *shard) clear() {
	sh.table.Clear()
	sh.large, sh.largeBytes, sh.replaced = nil, 0, nil
	sh.drops++
}
