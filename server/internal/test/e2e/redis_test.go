package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/client"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

const elementsPerCall = 100

// numbers is a run of generated elements, the decimal numbers, with no pointer for each.
type numbers struct {
	digits []byte
	sizes  []uint8
}

func numbersBetween(from, to int) (n numbers) {
	for i := from; i < to; i++ {
		start := len(n.digits)
		n.digits = strconv.AppendInt(n.digits, int64(i), 10)
		n.sizes = append(n.sizes, uint8(len(n.digits)-start))
	}
	return n
}

// calls yields the elements a hundred at a time.
func (n numbers) calls(yield func([][]byte) bool) {
	elements, rest := make([][]byte, elementsPerCall), n.digits
	for sizes := range slices.Chunk(n.sizes, elementsPerCall) {
		for i, size := range sizes {
			elements[i], rest = rest[:size], rest[size:]
		}
		if !yield(elements[:len(sizes)]) {
			return
		}
	}
}

// pfadds encodes the elements as PFADD commands.
func (n numbers) pfadds(key string) (stream []byte, commands int) {
	for elements := range n.calls {
		stream = fmt.Appendf(stream, "*%d\r\n$5\r\nPFADD\r\n$%d\r\n%s\r\n", len(elements)+2, len(key), key)
		for _, element := range elements {
			stream = strconv.AppendInt(append(stream, '$'), int64(len(element)), 10)
			stream = append(append(append(stream, "\r\n"...), element...), "\r\n"...)
		}
		commands++
	}
	return stream, commands
}

// pipe writes commands to Redis without a pause, and returns once it has read every reply.
func pipe(t testing.TB, address string, stream []byte, commands int) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	check(t, err)
	written := make(chan error, 1)
	go func() {
		_, err := conn.Write(stream)
		written <- err
	}()
	replies := bufio.NewReader(conn)
	for range commands {
		if reply, err := replies.ReadSlice('\n'); err != nil || reply[0] != ':' {
			t.Fatalf("PFADD answered %q, %v", reply, err)
		}
	}
	check(t, <-written)
	check(t, conn.Close())
}

func (n numbers) addTo(t testing.TB, c *client.Client, key string) {
	t.Helper()
	sketch := c.HLL(key)
	for elements := range n.calls {
		if err := sketch.Add(elements...); err != nil {
			t.Fatal(err)
		}
	}
	check(t, c.Flush(t.Context()))
}

func startRedis(t testing.TB) *redis.Client {
	peer := redis.NewClient(&redis.Options{Addr: testbed.StartRedis(t), Protocol: 2})
	t.Cleanup(func() { check(t, peer.Close()) })
	return peer
}

func TestRegistersAndCountsEqualRedis(t *testing.T) {
	t.Parallel()
	ctx, peer, c := t.Context(), startRedis(t), testbed.StartServer(t).Dial()
	check(t, peer.PFAdd(ctx, "k").Err())
	added := 0
	for _, total := range []int{0, 1, 2, 10, 100, 1000, 1700, 3000, 10_000, 40_000, 100_000, 1_000_000, 4_000_000, 10_000_000} {
		fresh := numbersBetween(added, total)
		added = total
		stream, commands := fresh.pfadds("k")
		pipe(t, peer.Options().Addr, stream, commands)
		fresh.addTo(t, c, "k")

		want, err := peer.PFCount(ctx, "k").Result()
		check(t, err)
		count, err := c.Count(ctx, "k")
		check(t, err)
		if local := c.HLL("k").LocalCount(); count != want || local != uint64(want) {
			t.Errorf("%d elements: the server counts %d, the client %d and Redis %d", total, count, local, want)
		}

		ours, err := c.FetchSketch(ctx, "k")
		check(t, err)
		theirString, err := peer.Get(ctx, "k").Bytes()
		check(t, err)
		theirs, err := hll.ParseRedis(theirString)
		check(t, err)
		if !slices.Equal(slices.Collect(ours.All()), slices.Collect(theirs.All())) {
			t.Errorf("%d elements: the registers differ from Redis's", total)
		}

		// PFMERGE makes Redis read every register of our string, whatever count it has cached.
		check(t, peer.Set(ctx, "ours", ours.AppendRedis(nil), 0).Err())
		check(t, peer.Del(ctx, "copy").Err())
		check(t, peer.PFMerge(ctx, "copy", "ours").Err())
		copied, err := hll.ParseRedis([]byte(peer.Get(ctx, "copy").Val()))
		check(t, err)
		if !bytes.Equal(copied.AppendDelta(nil), theirs.AppendDelta(nil)) || peer.PFCount(ctx, "ours").Val() != want {
			t.Errorf("%d elements: Redis reads our string differently", total)
		}
	}
}

// Redis gets its best case: commands encoded before the clock starts, one endless pipeline, and no
// log. Headcount's time includes the hashing, and the sync to disk before the ack.
func BenchmarkVersusRedisIngest(b *testing.B) {
	const total = 10_000_000
	peer, c := startRedis(b), testbed.StartServer(b).Dial()
	elements := numbersBetween(0, total)
	stream, commands := elements.pfadds("k")
	var ours, theirs time.Duration
	rounds := 0
	for b.Loop() {
		key := strconv.Itoa(rounds)
		rounds++
		check(b, peer.Del(b.Context(), "k").Err())
		start := time.Now()
		pipe(b, peer.Options().Addr, stream, commands)
		middle := time.Now()
		elements.addTo(b, c, key)
		theirs, ours = theirs+middle.Sub(start), ours+time.Since(middle)

		count, err := c.Count(b.Context(), key)
		if want := peer.PFCount(b.Context(), "k").Val(); err != nil || count != want {
			b.Fatalf("counted %d (%v), and Redis %d", count, err, want)
		}
	}
	sent := float64(c.Stats().BytesSent) / float64(rounds)
	b.ReportMetric(float64(ours)/float64(rounds), "ns/op")
	b.ReportMetric(float64(theirs)/float64(rounds), "peer-ns/op")
	b.ReportMetric(float64(theirs)/float64(ours), "x-peer")
	b.ReportMetric(sent, "sent-B/op")
	b.ReportMetric(float64(len(stream))/sent, "x-fewer-bytes")
}
