package bench

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/headcount/headcount/core/hll"
)

const (
	pagePrefix = "uv:2026-12-25:/p/"
	pageDigits = 7
	// placeholder is what redis-benchmark replaces with a random number of as many digits.
	placeholder = "__rand_int__"
	// templateCount is how many different sketches fill a set of keys, in turn.
	templateCount = 256
)

// A keySet is count keys: a prefix, then a number padded to digits.
type keySet struct {
	prefix        string
	digits, count int
}

// trackKeys records keys that the workload will write, so that they can be deleted from a Redis given by URL.
func (t *trial) trackKeys(prefix string, digits, count int) keySet {
	keys := keySet{prefix, digits, count}
	t.written = append(t.written, keys)
	return keys
}

func (k keySet) name(i int) string { return fmt.Sprintf("%s%0*d", k.prefix, k.digits, i) }

// scatter maps 0 to count-1 onto itself, since keys that arrive in order would flatter an LSM tree.
func (k keySet) scatter(i int) int {
	const prime = 2_654_435_761
	return int(uint64(i) * prime % uint64(k.count))
}

// sample returns the numbers of up to 200 keys.
func (k keySet) sample() (numbers []int) {
	for i := range min(k.count, 200) {
		numbers = append(numbers, k.scatter(i))
	}
	return numbers
}

// appendCommand appends a command on key i, without allocating.
func (k keySet) appendCommand(dst []byte, command string, i int, arguments ...[]byte) []byte {
	dst = appendBulk(appendHeader(dst, '*', 2+len(arguments)), command)
	dst = append(appendHeader(dst, '$', len(k.prefix)+k.digits), k.prefix...)
	dst = append(dst, placeholder[:k.digits]...)
	putDigits(dst[len(dst)-k.digits:], i)
	dst = append(dst, '\r', '\n')
	for _, argument := range arguments {
		dst = appendBulk(dst, argument)
	}
	return dst
}

func putDigits(dst []byte, n int) {
	for i := len(dst) - 1; i >= 0; i, n = i-1, n/10 {
		dst[i] = byte('0' + n%10)
	}
}

func appendVisitor(dst []byte, id int) []byte {
	return strconv.AppendInt(append(dst, 'v'), int64(id), 10)
}

// sketches generates count sketches, of size visitors each, numbered from first.
func sketches(count, size, first int) []*hll.Sketch {
	all := make([]*hll.Sketch, count)
	var element []byte
	for i := range all {
		all[i] = new(hll.Sketch)
		for j := range size {
			element = appendVisitor(element[:0], first+i*size+j)
			all[i].Add(element)
		}
	}
	return all
}

// fill stores the templates in turn under keys, as Redis's strings.
func (t *trial) fill(s *server, keys keySet, templates []*hll.Sketch) error {
	values := make([][]byte, len(templates))
	for i, template := range templates {
		values[i] = template.AppendRedis(nil)
	}
	return stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte {
		i = keys.scatter(i)
		return keys.appendCommand(dst, "SET", i, values[i%len(values)])
	}, func(int) string { return "+OK" })
}

func (t *trial) fetchSketch(s *server, key string) (*hll.Sketch, error) {
	value, err := s.client.Get(t.ctx, key).Bytes()
	if err != nil {
		return nil, fmt.Errorf("GET %s: %w", key, err)
	}
	return hll.ParseRedis(value)
}

// expectSketch checks a key's registers and its count.
func (t *trial) expectSketch(s *server, key string, model *hll.Sketch) error {
	stored, err := t.fetchSketch(s, key)
	if err != nil {
		return err
	}
	if !slices.Equal(slices.Collect(stored.All()), slices.Collect(model.All())) {
		return fmt.Errorf("%s has other registers than the model", key)
	}
	return t.expect(s, model.Count(), "PFCOUNT", key)
}

func (t *trial) expectBytes(s *server, key string, want []byte) error {
	value, err := s.client.Get(t.ctx, key).Bytes()
	if err == nil && !bytes.Equal(value, want) {
		return fmt.Errorf("%s has other bits than the model", key)
	}
	return err
}

func (t *trial) expect(s *server, want uint64, command ...any) error {
	got, err := s.client.Do(t.ctx, command...).Uint64()
	if err != nil {
		return fmt.Errorf("%v: %w", command[:min(2, len(command))], err)
	}
	if got != want {
		return fmt.Errorf("%v answered %d, and the model %d", command[:min(2, len(command))], got, want)
	}
	return nil
}
