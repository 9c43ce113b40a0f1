package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	headcount "github.com/headcount/headcount/server"
)

const (
	// probeKeys is enough to meet each of the store's 64 shards.
	probeKeys    = 512
	slowReaders  = 4
	slowReadTime = 3 * time.Second
)

// A heavyJob is work on a history that might hold up other callers. Its check, if any, is not timed.
type heavyJob struct {
	what       string
	run, check func() error
	peakGoal   *Target
}

// stallBeside finds the slowest PFADD on other keys while a job runs over cold days of 100M users.
func stallBeside(days int, prepare func(*trial, *server, history) heavyJob) func(*trial) error {
	return func(t *trial) error {
		h := t.generateHistory(100_000_000, days, 3)
		s, err := t.coldHeadcount(budgetMemory, func(s *server) error { return t.storeHistory(s, h) })
		if err != nil {
			return err
		}
		job := prepare(t, s, h)
		var latencies []time.Duration
		used, err := t.measure(s, func() (err error) { latencies, err = t.probeDuring(s, job.run); return err })
		if err != nil {
			return err
		}
		t.record(Figure{What: fmt.Sprintf("%s, %s at 3%% in %s", job.what, h, budgetMemory), Unit: inMillis, Headcount: millis(used.elapsed)})
		t.record(Figure{What: job.what + ": the slowest PFADD meanwhile", Unit: inMillis,
			Headcount: millis(slices.Max(latencies)), HeadcountP99: percentileMillis(latencies, 99), Target: within(100)})
		t.recordUsage(job.what, used, job.peakGoal)
		if job.check != nil {
			err = job.check()
		}
		return errors.Join(err, t.expectProbes(s, len(latencies)))
	}
}

var probed = keySet{pagePrefix, pageDigits, probeKeys}

// probeDuring adds a new visitor to each probed key in turn, a millisecond apart, until work ends.
func (t *trial) probeDuring(s *server, work func() error) (latencies []time.Duration, err error) {
	err = withRawConn(t.ctx, s, func(conn rawConn) error {
		var ended atomic.Bool
		return inParallel(t.ctx, 2, func(_ context.Context, role int) error {
			if role == 0 {
				defer ended.Store(true)
				return work()
			}
			for id := 0; id == 0 || !ended.Load(); id++ {
				sent := time.Now()
				if err := conn.call(probed.appendCommand(nil, "PFADD", id%probeKeys, appendVisitor(nil, id)), ""); err != nil {
					return err
				}
				latencies = append(latencies, time.Since(sent))
				time.Sleep(time.Millisecond)
			}
			return nil
		})
	})
	return latencies, err
}

func (t *trial) expectProbes(s *server, count int) (err error) {
	for key := 0; key < min(count, probeKeys) && err == nil; key++ {
		var model hll.Sketch
		for id := key; id < count; id += probeKeys {
			model.Add(appendVisitor(nil, id))
		}
		err = t.expectSketch(s, probed.name(key), &model)
	}
	return err
}

func fourRetentionQueries(t *trial, s *server, h history) heavyJob {
	want := h.retention(len(h.keys))
	return heavyJob{what: "4 retention queries at once", peakGoal: within(320 << 20), run: func() error {
		return inParallel(t.ctx, 4, func(ctx context.Context, _ int) error { return queryRetention(ctx, s, want) })
	}}
}

func unionOfDays(t *trial, s *server, h history) heavyJob {
	return heavyJob{what: "BITOP OR",
		run:   func() error { return s.client.BitOpOr(t.ctx, "union", h.keys...).Err() },
		check: func() error { return t.expectBytes(s, "union", h.union()) },
	}
}

func backupOfDays(t *trial, s *server, _ history) heavyJob {
	var path string
	return heavyJob{what: "A backup",
		run: func() (err error) { path, err = t.backUp(s); return err },
		check: func() error {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			return errors.Join(headcount.VerifyBackup(file), file.Close())
		},
	}
}

// backUp saves a backup, and returns its path.
func (t *trial) backUp(s *server) (string, error) {
	dir, err := t.folder()
	if err != nil {
		return "", err
	}
	file, err := os.Create(filepath.Join(dir, "backup"))
	if err != nil {
		return "", err
	}
	err = s.api().Download(t.ctx, "v1/backup", func(body io.Reader) error { _, err := io.Copy(file, body); return err })
	return file.Name(), errors.Join(err, file.Close())
}

func listingOfDays(t *trial, s *server, h history) heavyJob {
	type entry struct {
		Key   string
		Count uint64
	}
	var want []entry
	for day, key := range h.keys {
		want = append(want, entry{key, countBits(h.values[day])})
	}
	return heavyJob{what: "A listing", run: func() error {
		var listing struct{ Keys []entry }
		err := s.api().Get(t.ctx, "v1/keys?limit=1000&prefix="+wire.SitePrefix(site)+"active:", &listing)
		if err == nil && !slices.Equal(listing.Keys, want) {
			return errors.New("the listing is not the model's")
		}
		return err
	}}
}

func erasureFromDays(t *trial, s *server, h history) heavyJob {
	user := h.bits() / 2
	for bitAt(h.values[0], user) == 0 {
		user++
	}
	return heavyJob{what: "An erasure",
		run: func() error { return t.erase(s, fmt.Sprint(user)) },
		check: func() (err error) {
			for day := 0; day < len(h.keys) && err == nil; day++ {
				err = t.expect(s, countBits(h.values[day])-bitAt(h.values[day], user), "BITCOUNT", h.keys[day])
			}
			return err
		},
	}
}

func (t *trial) erase(s *server, user string) error {
	return s.api().Once(t.ctx, http.MethodDelete, sitePath+"/users?user="+user, nil, new(any))
}

func slowReadsOfDays(t *trial, s *server, h history) heavyJob {
	return heavyJob{what: fmt.Sprint(len(h.keys), " slow readers"), run: func() error {
		return inParallel(t.ctx, len(h.keys), func(ctx context.Context, day int) error {
			return withRawConn(ctx, s, func(conn rawConn) error { return t.readSlowly(conn, h.keys[day], h.values[day]) })
		})
	}}
}

// readSlowly takes the reply to a GET in a hundred steps, with a pause before each.
func (t *trial) readSlowly(conn rawConn, key string, want []byte) error {
	const steps = 100
	if err := conn.call(encode("GET", key), fmt.Sprint("$", len(want))); err != nil {
		return err
	}
	got := make([]byte, len(want)/steps+1)
	for part := range slices.Chunk(want, len(got)) {
		t.sleep(t.scaledTime(slowReadTime) / steps)
		if _, err := io.ReadFull(conn.replies, got[:len(part)]); err != nil {
			return err
		}
		if !bytes.Equal(got[:len(part)], part) {
			return fmt.Errorf("%s has other bits than the model", key)
		}
	}
	return nil
}
