package e2e

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

const (
	historyDays = 90
	tableSide   = 30
)

type cohortRow struct {
	Size     int64
	Returned []int64
}

// retentionPair is a server and a Redis with the same generated users.
type retentionPair struct {
	b      *testing.B
	server *testbed.Server
	redis  *redis.Client
}

func historyDay(day int) string {
	return time.Date(2025, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}

// generatedBits sets each bit with a chance of share, by following that number's binary digits.
func generatedBits(random *rand.Rand, users int, share float64) (flat []byte) {
	for range users / 64 {
		var word uint64
		for digits := int(share*(1<<16)) | 1<<16; digits > 1; digits >>= 1 {
			if digits&1 == 1 {
				word |= random.Uint64()
			} else {
				word &= random.Uint64()
			}
		}
		flat = binary.LittleEndian.AppendUint64(flat, word)
	}
	return flat
}

func (r retentionPair) call(method, path string, body []byte, into any) {
	request, err := http.NewRequest(method, r.server.URL+"/v1/"+path, bytes.NewReader(body))
	check(r.b, err)
	request.Header.Set("Authorization", "Bearer "+r.server.AdminToken)
	response, err := http.DefaultClient.Do(request)
	check(r.b, err)
	answer, err := io.ReadAll(response.Body)
	if check(r.b, cmp.Or(err, response.Body.Close())); response.StatusCode != http.StatusOK {
		r.b.Fatalf("%s: %s", path, answer)
	} else if into != nil {
		check(r.b, json.Unmarshal(answer, into))
	}
}

// load returns the size of each side's keys. Ours include the bitmap of all users, which Redis is spared.
func (r retentionPair) load(users int, share float64) (ours, theirs float64) {
	ctx, random, everyone := r.b.Context(), rand.New(rand.NewPCG(1, 2)), new(bitmap.Bitmap)
	r.call("PUT", "sites/app", []byte(`{"user_ids":"integer"}`), nil)
	for day := range historyDays {
		flat, active := generatedBits(random, users, share), new(bitmap.Bitmap)
		active.WriteBytes(flat, 0)
		everyone.Merge(active)
		// One user makes the day known, and the rest go straight to its key.
		first, _ := active.NextSet(0)
		r.call("POST", "sites/app/checkins", fmt.Appendf(nil, `{"user":%d,"date":%q}`, first, historyDay(day)), nil)
		r.call("POST", "bitmap?key=hc:app:active:check-in:"+historyDay(day), active.AppendPortable(nil), nil)
		check(r.b, r.redis.Set(ctx, historyDay(day), flat, 0).Err())
		theirs += float64(r.redis.MemoryUsage(ctx, historyDay(day)).Val())
	}
	r.call("POST", "bitmap?key=hc:app:users", everyone.AppendPortable(nil), nil)
	var listed struct{ Keys []struct{ Size float64 } }
	if r.call("GET", "keys?prefix=hc:app:&limit=1000", nil, &listed); len(listed.Keys) != historyDays+1 {
		r.b.Fatalf("listed %d keys", len(listed.Keys))
	}
	for _, key := range listed.Keys {
		ours += key.Size
	}
	return ours, theirs
}

func (r retentionPair) resident() (ours, theirs float64) {
	time.Sleep(5 * time.Second) // as headcount bench does, to let both sides come to rest
	of := func(pid string) float64 {
		text, err := os.ReadFile("/proc/" + pid + "/statm")
		check(r.b, err)
		pages, err := strconv.Atoi(strings.Fields(string(text))[1])
		check(r.b, err)
		return float64(pages * os.Getpagesize())
	}
	return of(strconv.Itoa(r.server.PID())), of(r.redis.InfoMap(r.b.Context(), "server").Item("Server", "process_id"))
}

func (r retentionPair) ourTable() []cohortRow {
	var answer struct{ Cohorts []cohortRow }
	r.call("GET", fmt.Sprintf("sites/app/retention?from=%s&to=%s&periods=%d", historyDay(0), historyDay(tableSide-1), tableSide), nil, &answer)
	return answer.Cohorts
}

func (r retentionPair) theirTable() (table []cohortRow) {
	ctx, pipeline := r.b.Context(), r.redis.Pipeline()
	var counts [tableSide][]*redis.IntCmd
	for day := range counts {
		pipeline.BitOpOr(ctx, "seen-after", "seen", historyDay(day))
		pipeline.BitOpXor(ctx, "cohort", "seen-after", "seen")
		pipeline.Rename(ctx, "seen-after", "seen")
		counts[day] = append(counts[day], pipeline.BitCount(ctx, "cohort", nil))
		for later := 1; later <= tableSide; later++ {
			pipeline.BitOpAnd(ctx, "returned", "cohort", historyDay(day+later))
			counts[day] = append(counts[day], pipeline.BitCount(ctx, "returned", nil))
		}
	}
	pipeline.Del(ctx, "seen", "cohort", "returned")
	_, err := pipeline.Exec(ctx)
	check(r.b, err)
	for _, commands := range counts {
		row := cohortRow{Size: commands[0].Val()}
		for _, command := range commands[1:] {
			row.Returned = append(row.Returned, command.Val())
		}
		table = append(table, row)
	}
	return table
}

// BenchmarkVersusRedisRetention has 10 million generated users, or HEADCOUNT_BENCH_USERS.
func BenchmarkVersusRedisRetention(b *testing.B) {
	users, err := strconv.Atoi(cmp.Or(os.Getenv("HEADCOUNT_BENCH_USERS"), "10000000"))
	check(b, err)
	for _, percent := range []float64{30, 1} {
		b.Run(fmt.Sprint(percent, "%"), func(b *testing.B) {
			r := retentionPair{b, testbed.StartServer(b), redis.NewClient(&redis.Options{Addr: testbed.StartRedis(b), ReadTimeout: time.Minute})}
			b.Cleanup(func() { check(b, r.redis.Close()) })
			ourStart, theirStart := r.resident()
			ourKeys, theirKeys := r.load(users, percent/100)
			ourRSS, theirRSS := r.resident()
			var ourTime, theirTime time.Duration
			for b.Loop() {
				start := time.Now()
				ours := r.ourTable()
				between := time.Now()
				theirs := r.theirTable()
				ourTime, theirTime = ourTime+between.Sub(start), theirTime+time.Since(between)
				if !reflect.DeepEqual(ours, theirs) {
					b.Fatalf("got %v, and Redis %v", ours, theirs)
				}
			}
			report := func(what, unit string, ours, theirs, scale float64) {
				b.ReportMetric(ours/scale, what+"-"+unit)
				b.ReportMetric(theirs/scale, what+"-redis-"+unit)
				b.ReportMetric(ours/theirs, what+"-ratio")
			}
			b.ReportMetric(0, "ns/op")
			report("table", "ms", ourTime.Seconds(), theirTime.Seconds(), float64(b.N)/1000)
			report("keys", "MB", ourKeys, theirKeys, 1e6)
			report("rss", "MB", ourRSS, theirRSS, 1e6)
			report("growth", "MB", ourRSS-ourStart, theirRSS-theirStart, 1e6)

			// This leaves out the garbage and the write buffers of loading.
			check(b, r.server.Signal(os.Interrupt))
			r.server.Restart()
			ourStart, _ = r.resident()
			r.call("GET", "sites/app/active", nil, nil)
			ourRSS, _ = r.resident()
			report("reread-rss", "MB", ourRSS, theirRSS, 1e6)
			report("reread-growth", "MB", ourRSS-ourStart, theirRSS-theirStart, 1e6)
		})
	}
}
