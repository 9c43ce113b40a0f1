package bench

import (
	"errors"
	"fmt"
	"time"
)

const (
	recentFlips = 2000
	// checkedFlips is few, because a build that loads whole values takes 15 ms for each.
	checkedFlips = 64
)

// recovery times a restore and a restart after kill -9: of a store at rest, then of one with recent writes in its journal.
func recovery(t *trial) error {
	model := newBitModel(t.denseBitmaps(32))
	s, err := t.coldDataset(ampleMemory, model.dataset)
	if err != nil {
		return err
	}
	ways := []struct {
		what string
		open func(*server, *bitModel) (usage, error)
	}{{"Restore", t.timeRestore}, {"Recovery", t.timeRecovery}}
	for _, way := range ways {
		var timeGoal *Target
		for _, flips := range []int{0, recentFlips} {
			if err := t.flipMany(s, model, flips); err != nil {
				return err
			}
			used, err := way.open(s, model)
			if err != nil {
				return fmt.Errorf("%s after %d SETBITs: %w", way.what, flips, err)
			}
			label := fmt.Sprintf("%s after %s SETBITs", way.what, formatCount(flips))
			t.record(Figure{What: fmt.Sprintf("%s, %s in %s", label, model, budgetMemory), Unit: inMillis, Headcount: millis(used.elapsed), Target: timeGoal})
			t.recordUsage(label, used, within(256<<20))
			timeGoal = within(2 * millis(used.elapsed))
			if s, err = t.restartCold(s, ampleMemory); err != nil {
				return err
			}
		}
	}
	return nil
}

// flipMany pipelines its SETBITs, so that the server never idles and starts a checkpoint.
func (t *trial) flipMany(s *server, model *bitModel, count int) error {
	var commands []byte
	var replies []string
	for range count {
		command, reply := model.flip()
		commands, replies = append(commands, command...), append(replies, reply)
	}
	return withRawConn(t.ctx, s, func(conn rawConn) error {
		err := conn.send(commands)
		for i := 0; i < count && err == nil; i++ {
			err = conn.receive(replies[i])
		}
		return err
	})
}

func (t *trial) timeRecovery(s *server, model *bitModel) (usage, error) {
	s.process.kill()
	return t.timeStart(s.dir, model)
}

// timeRestore counts the first start too, since a build may leave work for that.
func (t *trial) timeRestore(s *server, model *bitModel) (usage, error) {
	backup, backupErr := t.backUp(s)
	dir, err := t.folder()
	if err := errors.Join(backupErr, err, t.settle(s.process)); err != nil {
		return usage{}, err
	}
	began := time.Now()
	restore := t.headcount("restore", "--data", dir, backup)
	restore.Env = append(restore.Env, "HEADCOUNT_MEMORY="+budgetMemory) // an earlier release has no such flag
	p, err := t.spawn(restore, nil)
	if err != nil {
		return usage{}, err
	}
	peak := p.followPeak()()
	elapsed, state := time.Since(began), p.command.ProcessState
	if !state.Success() {
		return usage{}, p.failure("did not restore")
	}
	start, err := t.timeStart(dir, model)
	return usage{elapsed + start.elapsed, state.UserTime() + state.SystemTime() + start.processor, max(peak, start.peak)}, err
}

// timeStart times a server from its launch to its first answer. It checks the data, and leaves the folder at rest.
func (t *trial) timeStart(dir string, model *bitModel) (usage, error) {
	began := time.Now()
	s, err := t.startHeadcount(dir, budgetMemory, syncAlways)
	if err != nil {
		return usage{}, err
	}
	if err := t.expect(s, uint64(len(model.keys)), "DBSIZE"); err != nil {
		return usage{}, err
	}
	elapsed := time.Since(began)
	used, err := t.usageAtRest(s)
	used.elapsed = elapsed
	return used, errors.Join(err, t.expectFlips(s, model, checkedFlips), s.process.end())
}
