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
	// flagChunks says that the disk holds chunks for this key.
	flagChunks = table.FirstFlag << iota
	// flagUnindexed says that the expiry index on disk lacks this key's deadline.
	flagUnindexed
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

type shard struct {
	mutex sync.RWMutex
	table table.Table
	// large holds the values of the table's kindLargeBits entries.
	large      map[string]*largeBits
	largeBytes int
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
		if sh.table.NeedsCompaction() {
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
		c.shard.dropLarge(c.key)
		if next.large != nil {
			if c.shard.large == nil {
				c.shard.large = map[string]*largeBits{}
			}
			c.shard.large[strings.Clone(c.key)] = next.large
		}
	}
	if next.large != nil {
		size := next.large.memorySize()
		c.shard.largeBytes += size - next.large.accounted
		next.large.accounted = size
	}
	c.entry = c.shard.table.Put(c.entry, c.hash, c.key, next.kind, next.deadline, next.data)
	c.value = next
	c.data = c.entry.Value()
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
	sh.large, sh.largeBytes = nil, 0
}
