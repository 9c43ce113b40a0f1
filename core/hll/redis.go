package hll

import "errors"

// ErrNotRedis is returned for a string that Redis would refuse with WRONGTYPE.
var ErrNotRedis = errors.New("hll: not a Redis HyperLogLog string")

const (
	redisMagic      = "HYLL"
	redisHeaderSize = 16
	redisDense      = 0
	redisSparse     = 1
	redisStale      = 0x80 // in the last byte of the cached count

	redisMaxSparseSize = 3000 // with the header
	redisMaxSparseRank = 32

	// The runs of the sparse encoding. Each field holds its number less one.
	redisLongZeros = 0x40 // 01llllll llllllll; short zeros are 00llllll
	redisRanks     = 0x80 // 1rrrrrll
	maxShortZeros  = 64
	maxRankRun     = 4

	sixBitSize = Registers * rankBits / 8
)

// AppendRedis appends the sketch as a string that Redis's PF commands accept:
// sparse if Redis's default limits allow, else dense. Its cached count is
// marked stale, so Redis computes its own.
func (s *Sketch) AppendRedis(dst []byte) []byte {
	out, ok := s.appendRedisSparse(dst)
	if ok {
		return out
	}
	return s.appendRedisDense(out[:len(dst)])
}

func appendRedisHeader(dst []byte, encoding byte) []byte {
	return append(append(dst, redisMagic...), encoding, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, redisStale)
}

func (s *Sketch) appendRedisSparse(dst []byte) (out []byte, ok bool) {
	limit, next := len(dst)+redisMaxSparseSize, 0
	out = appendRedisHeader(dst, redisSparse)
	for r := range s.All() {
		if r.Rank > redisMaxSparseRank || len(out) > limit {
			return out, false
		}
		out = appendRedisZeros(out, int(r.Index)-next)
		run := redisRanks | (r.Rank-1)<<2
		if last := &out[len(out)-1]; next > 0 && next == int(r.Index) && *last-run < maxRankRun-1 {
			*last++
		} else {
			out = append(out, run)
		}
		next = int(r.Index) + 1
	}
	out = appendRedisZeros(out, Registers-next)
	return out, len(out) <= limit
}

func appendRedisZeros(dst []byte, n int) []byte {
	switch {
	case n == 0:
		return dst
	case n <= maxShortZeros:
		return append(dst, byte(n-1))
	default:
		return append(dst, redisLongZeros|byte((n-1)>>8), byte(n-1))
	}
}

//go:noinline
func (s *Sketch) appendRedisDense(dst []byte) []byte {
	var all ranks
	all.add(s)
	return all.appendSixBit(appendRedisHeader(dst, redisDense))
}

// ParseRedis decodes a Redis HyperLogLog string, ignoring its cached count. It
// returns [ErrNotRedis] for a bad header or dense length, and [ErrCorrupt] for
// sparse runs that do not cover the registers exactly or an impossible rank.
func ParseRedis(data []byte) (*Sketch, error) {
	if len(data) < redisHeaderSize || string(data[:len(redisMagic)]) != redisMagic {
		return nil, ErrNotRedis
	}
	encoding, body := data[len(redisMagic)], data[redisHeaderSize:]
	var (
		u  Union
		ok bool
	)
	switch {
	case encoding == redisSparse:
		ok = u.all.readRedisRuns(body)
	case encoding == redisDense && len(body) == sixBitSize:
		ok = u.all.readSixBit(body)
	default:
		return nil, ErrNotRedis
	}
	if !ok {
		return nil, ErrCorrupt
	}
	return u.Sketch(), nil
}

func (all *ranks) readRedisRuns(runs []byte) bool {
	next := 0
	for i := 0; i < len(runs); i++ {
		switch run := int(runs[i]); {
		case run >= redisRanks:
			for range run%maxRankRun + 1 {
				all[next%Registers] = uint8(run-redisRanks)>>2 + 1
				next++
			}
		case run < redisLongZeros:
			next += run + 1
		case i+1 < len(runs):
			i++
			next += (run-redisLongZeros)<<8 + int(runs[i]) + 1
		default:
			return false
		}
		if next > Registers {
			return false
		}
	}
	return next == Registers
}

func (all *ranks) appendSixBit(dst []byte) []byte {
	dst = append(dst, make([]byte, sixBitSize)...)
	out := dst[len(dst)-sixBitSize:]
	for i := 0; i < Registers; i, out = i+4, out[3:] {
		a, b, c, d := all[i], all[i+1], all[i+2], all[i+3]
		out[0], out[1], out[2] = a|b<<6, b>>2|c<<4, c>>4|d<<2
	}
	return dst
}

// readSixBit reports whether every rank was possible.
func (all *ranks) readSixBit(data []byte) bool {
	for i := 0; i < Registers; i, data = i+4, data[3:] {
		a, b, c := data[0], data[1], data[2]
		all[i], all[i+1], all[i+2], all[i+3] = a%64, (a>>6|b<<2)%64, (b>>4|c<<4)%64, c>>2
	}
	var impossible marks
	markAbove(&impossible, all, MaxRank)
	return impossible.len() == 0
}
