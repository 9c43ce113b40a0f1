package bench

import (
	"fmt"
	"math/bits"
	"os/exec"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// kvrocksSegment is the size in bytes of the pieces in which Kvrocks keeps a bitmap.
const kvrocksSegment = 1024

// startKvrocks syncs before each reply, and shares memoryMiB between the block cache and two memtables.
func (t *trial) startKvrocks(dir string, memoryMiB int) (*server, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	settings := map[string]string{
		"rocksdb.write_options.sync":      "yes",
		"rocksdb.block_cache_size":        strconv.Itoa(memoryMiB * 3 / 4),
		"rocksdb.write_buffer_size":       strconv.Itoa(memoryMiB / 8),
		"rocksdb.max_write_buffer_number": "2",
	}
	flags := []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(address.Port), "--dir", dir, "--log-dir", "stdout"}
	for name, value := range settings {
		flags = append(flags, "--"+name, value)
	}
	p, _, err := t.launch(exec.CommandContext(t.ctx, t.KvrocksProgram, flags...), redisReadyLine)
	if err != nil {
		return nil, err
	}
	s := &server{name: "Kvrocks", client: t.connect(&redis.Options{Addr: address.String()}), process: p, dir: dir}
	// Kvrocks starts even if it does not know a setting.
	for name, value := range settings {
		if got, err := s.client.ConfigGet(t.ctx, name).Result(); err != nil {
			return nil, err
		} else if got[name] != value {
			return nil, fmt.Errorf("%s is %q, not %s", name, got[name], value)
		}
	}
	info, err := s.client.Info(t.ctx, "server").Result()
	if err != nil {
		return nil, err
	}
	t.Note("The peer is Kvrocks " + field(info, "kvrocks_version"))
	return s, nil
}

// coldKvrocks starts a Kvrocks that has d on its disk. All the values of d must be the same.
func (t *trial) coldKvrocks(memoryMiB int, d dataset) (*server, error) {
	dir, err := t.folder()
	if err != nil {
		return nil, err
	}
	s, err := t.startKvrocks(dir, memoryMiB)
	if err != nil {
		return nil, err
	}
	if err := t.storeSegments(s, d.keys[0], d.values[0]); err != nil {
		return nil, err
	}
	for _, key := range d.keys[1:] {
		if err := s.client.BitOpOr(t.ctx, key, d.keys[0]).Err(); err != nil {
			return nil, err
		}
	}
	if err := s.process.end(); err != nil {
		return nil, err
	}
	if s, err = t.startKvrocks(dir, memoryMiB); err != nil {
		return nil, err
	}
	return s, t.settle(s.process)
}

// storeSegments uses BITFIELD, because SET would make a plain string, which each SETBIT rewrites whole.
func (t *trial) storeSegments(s *server, key string, value []byte) error {
	const perCommand = 64 * kvrocksSegment
	for start := 0; start < len(value); start += perCommand {
		var fields []any
		for at := start; at < min(start+perCommand, len(value)); at += 8 {
			// Kvrocks stores the bytes of a field as Redis does, but numbers the bits of each from the lowest.
			fields = append(fields, "SET", "i64", 8*at, int64(bits.Reverse64(wordAt(value, at))))
		}
		if err := s.client.BitField(t.ctx, key, fields...).Err(); err != nil {
			return err
		}
	}
	return t.expect(s, countBits(value), "BITCOUNT", key)
}
