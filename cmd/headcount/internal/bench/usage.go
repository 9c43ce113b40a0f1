package bench

import (
	"errors"
	"time"
)

const (
	// quietTime is longer than the half second of idleness after which Headcount starts a checkpoint.
	quietTime   = 700 * time.Millisecond
	settleLimit = 30 * time.Second
)

// usage is what some work cost a server. peak is the highest RSS since its process started.
type usage struct {
	elapsed, processor time.Duration
	peak               float64
}

// settle waits until a server uses less than a twentieth of a core.
func (t *trial) settle(p *process) error {
	quiet := t.scaledTime(quietTime)
	settled, err := t.waitUntil(t.scaledTime(settleLimit), func() (bool, error) {
		before, beforeErr := p.processorTime()
		t.sleep(quiet)
		after, afterErr := p.processorTime()
		return after-before < quiet/20, errors.Join(beforeErr, afterErr)
	})
	if !settled && err == nil {
		t.Note("In " + t.name + ", a server was still busy when the wait for it to rest ended")
	}
	return err
}

// usageAtRest lets a server settle, and returns all that it has used since it started.
func (t *trial) usageAtRest(s *server) (u usage, err error) {
	if err := t.settle(s.process); err != nil {
		return u, err
	}
	if u.processor, err = s.process.processorTime(); err == nil {
		_, u.peak, err = s.process.memory()
	}
	return u, err
}

// measure times work. The processor time and the peak also cover the write-back that follows it.
func (t *trial) measure(s *server, work func() error) (usage, error) {
	before, err := s.process.processorTime()
	if err != nil {
		return usage{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return usage{}, err
	}
	elapsed := time.Since(began)
	total, err := t.usageAtRest(s)
	return usage{elapsed, total.processor - before, total.peak}, err
}

func (t *trial) recordUsage(label string, u usage, peakGoal *Target) {
	if u.processor > 0 {
		t.record(Figure{What: label + ": processor time", Unit: inMillis, Headcount: millis(u.processor)})
	}
	t.record(Figure{What: label + ": peak RSS", Unit: inBytes, Headcount: u.peak, Target: peakGoal})
}
