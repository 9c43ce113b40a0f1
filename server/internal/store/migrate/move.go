// Package migrate copies a stopped local store into an engine. It changes nothing in the folder, replaces
// nothing that was in the engine, and may be run again after an interruption.
package migrate

import (
	"cmp"
	"context"
	"errors"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local"
	redisstore "github.com/headcount/headcount/server/internal/store/redis"
)

const (
	pageSize = 1000
	memory   = 512 << 20
)

// ErrAlreadyMoved means that an earlier run finished. Servers may have written since, so nothing is done.
var ErrAlreadyMoved = errors.New("this folder has already been moved into this engine")

// Figures count what has been copied so far, and all the keys that there are.
type Figures struct{ Keys, AllKeys, Records, Marks int64 }

type mover struct {
	Figures
	from     *local.Copy
	to       *redisstore.Loader
	progress func(Figures)
}

// Run copies the store in dir to the engine at url, and calls progress after each page.
func Run(ctx context.Context, dir, url string, progress func(Figures)) (_ Figures, err error) {
	from, err := local.OpenCopy(local.Options{Dir: dir, Memory: memory})
	if err != nil {
		return Figures{}, err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	to, stage, err := redisstore.OpenLoader(ctx, url, from.Fingerprint)
	if err != nil {
		return Figures{}, err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if stage == redisstore.Finished {
		return Figures{}, ErrAlreadyMoved
	}
	m := &mover{from: from, to: to, progress: progress}
	survey := func(ctx context.Context) error { return m.survey(ctx, stage) }
	for _, step := range []func(context.Context) error{survey, to.Begin, m.copyKeys, m.copyRecords, m.copyMarks, to.Finish} {
		if err := step(ctx); err != nil {
			return m.Figures, err
		}
	}
	return m.Figures, nil
}

// inPages calls page with the last name of the page before, until that is empty.
func (m *mover) inPages(ctx context.Context, page func(after string) (last string, err error)) error {
	for after := ""; ctx.Err() == nil; m.progress(m.Figures) {
		last, err := page(after)
		if after = last; err != nil || last == "" {
			return err
		}
	}
	return ctx.Err()
}

func (m *mover) survey(ctx context.Context, stage redisstore.Stage) error {
	return m.inPages(ctx, func(after string) (string, error) {
		infos, err := m.from.Scan(ctx, "", after, pageSize)
		if err != nil || len(infos) == 0 {
			return "", err
		}
		if m.AllKeys += int64(len(infos)); stage == redisstore.NotBegun {
			err = cmp.Or(m.to.CheckFree(ctx, infos), m.checkBitmaps(infos))
		}
		return infos[len(infos)-1].Key, err
	})
}

func (m *mover) checkBitmaps(infos []store.Info) error {
	for _, info := range infos {
		if info.Type != store.Bitmap {
			continue
		}
		value, _, err := m.from.Value(info.Key)
		if err == nil {
			err = redisstore.CheckBitmap(info.Key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) copyKeys(ctx context.Context) error {
	return m.inPages(ctx, func(after string) (last string, err error) {
		infos, err := m.from.Scan(ctx, "", after, pageSize)
		for i := 0; i < len(infos) && err == nil; i++ {
			last, err = infos[i].Key, m.copyKey(ctx, infos[i])
		}
		return last, err
	})
}

func (m *mover) copyKey(ctx context.Context, info store.Info) error {
	value, exists, err := m.from.Value(info.Key)
	if err != nil || !exists {
		return err
	}
	m.Keys++
	return m.to.PutKey(ctx, info, value)
}

func (m *mover) copyRecords(ctx context.Context) error {
	return m.inPages(ctx, func(after string) (last string, err error) {
		records, err := m.from.Records(ctx, "", after, pageSize)
		for i := 0; i < len(records) && err == nil; i++ {
			last, err = records[i].Name, m.to.PutRecord(ctx, records[i])
			m.Records++
		}
		return last, err
	})
}

func (m *mover) copyMarks(ctx context.Context) error {
	return m.inPages(ctx, func(after string) (last string, err error) {
		marks, err := m.from.Marks(after, pageSize)
		for i := 0; i < len(marks) && err == nil; i++ {
			last, err = marks[i].Name, m.to.PutMark(ctx, marks[i].Name, marks[i].Memory, marks[i].Deadline)
			m.Marks++
		}
		return last, err
	})
}
