package bench

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// oneDeadline measures the reclaiming of keys that all expire at once, and that nobody reads.
func oneDeadline(count int) func(*trial) error {
	return func(t *trial) error {
		s, err := t.freshHeadcount(defaultMemory, syncAlways)
		if err != nil {
			return err
		}
		keys, began := keySet{pagePrefix, pageDigits + 1, t.scaled(count)}, time.Now()
		if err := t.addOneEach(s, keys); err != nil {
			return err
		}
		// Setting the deadlines takes about as long as writing the keys did, and then the server must come to rest.
		deadline := time.Now().Add(2*time.Since(began) + time.Second + t.scaledTime(3*quietTime))
		at := strconv.AppendInt(nil, deadline.UnixMilli(), 10)
		err = stream(t.ctx, s, keys.count, func(dst []byte, i int) []byte { return keys.appendCommand(dst, "PEXPIREAT", i, at) }, replyOne)
		if err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errors.New("the deadline passed before every key had it; the machine may be busy")
		}
		t.sleep(time.Until(deadline))
		used, err := t.measure(s, func() error {
			gone, err := t.waitUntil(serverTimeout, func() (bool, error) {
				left, err := s.client.DBSize(t.ctx).Result()
				return left == 0, err
			})
			if !gone && err == nil {
				return errors.New("the expired keys are not reclaimed")
			}
			return err
		})
		label := fmt.Sprintf("%s keys with one deadline", formatCount(keys.count))
		t.record(Figure{What: label + ": all reclaimed", Unit: inMillis, Headcount: millis(used.elapsed)})
		t.recordUsage(label, used, nil)
		return err
	}
}
