package bench

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// reclaimTime is how long the server has to give disk space back.
const reclaimTime = time.Minute

// sumFiles adds up a figure for each file of a running server, which may delete any of them meanwhile.
func sumFiles(dir string, figure func(path string) (float64, error)) (total float64, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var one float64
			one, err = figure(path)
			total += one
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return total, err
}

func fileSize(path string) (float64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return float64(info.Size()), nil
}

// watchFiles runs remove, and waits for the files' figure to fall to a share of what it was.
func (t *trial) watchFiles(s *server, what, unit string, figure func(path string) (float64, error), share float64, remove func() error) error {
	before, err := sumFiles(s.dir, figure)
	if err != nil {
		return err
	}
	if before == 0 {
		return errors.New("the files do not show the data before its removal")
	}
	var left float64
	used, err := t.measure(s, func() error {
		if err := remove(); err != nil {
			return err
		}
		_, err := t.waitUntil(t.scaledTime(reclaimTime), func() (_ bool, err error) {
			left, err = sumFiles(s.dir, figure)
			return left <= share*before, err
		})
		return err
	})
	t.record(Figure{What: what + ": before", Unit: unit, Headcount: before})
	t.record(Figure{What: what + ": left", Unit: unit, Headcount: left, Target: within(share * before)})
	t.record(Figure{What: what + ": time waited", Unit: inMillis, Headcount: millis(used.elapsed)})
	t.recordUsage(what, used, nil)
	return err
}

func diskAfter(what string, remove func(*trial, *server, []string) error) func(*trial) error {
	return func(t *trial) error {
		d := t.denseBitmaps(50)
		s, err := t.coldDataset(defaultMemory, d)
		if err != nil {
			return err
		}
		err = t.watchFiles(s, "Disk space and "+what, inBytes, fileSize, 0.1, func() error { return remove(t, s, d.keys) })
		for i := 0; i < len(d.keys) && err == nil; i++ {
			err = t.expect(s, 0, "EXISTS", d.keys[i])
		}
		return err
	}
}

func flushAll(t *trial, s *server, _ []string) error { return s.client.FlushAll(t.ctx).Err() }

func deleteEach(t *trial, s *server, keys []string) (err error) {
	for i := 0; i < len(keys) && err == nil; i++ {
		err = t.expect(s, 1, "DEL", keys[i])
	}
	return err
}

func expireEach(t *trial, s *server, keys []string) (err error) {
	const life = 20 * time.Millisecond
	for i := 0; i < len(keys) && err == nil; i++ {
		err = t.expect(s, 1, "PEXPIRE", keys[i], life.Milliseconds())
	}
	time.Sleep(life)
	return err
}

// diskAfterErasure counts the files that hold a user's id. The id is random, so compression leaves it legible.
func diskAfterErasure(t *trial) error {
	user := rand.Text()
	s, err := t.coldHeadcount(defaultMemory, func(s *server) error {
		checkIn := func() any { return map[string]any{"user": user} }
		return errors.Join(t.putSite(s, map[string]any{}), s.api().Post(t.ctx, sitePath+"/checkins", checkIn, new(any)), t.storeAll(s, t.denseBitmaps(1)))
	})
	if err != nil {
		return err
	}
	holdsID := func(path string) (float64, error) {
		content, err := os.ReadFile(path)
		// A sorted file omits what a key shares with the one before it.
		if bytes.Contains(content, []byte(user[8:20])) {
			return 1, err
		}
		return 0, err
	}
	return t.watchFiles(s, "Files with an erased user's id", asCount, holdsID, 0, func() error {
		return errors.Join(t.erase(s, user), t.expect(s, 0, "BITCOUNT", usersKey))
	})
}
