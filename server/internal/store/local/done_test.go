package local

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

func TestOnlyWritersThatAreDoneAreForgottenEarly(t *testing.T) {
	t.Parallel()
	var skipped atomic.Int64
	s := open(t, Options{FS: vfs.NewMem(), Now: func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }})
	storetest.CheckDone(t, s, func() { skipped.Store(int64(61 * time.Minute)) })
}

func TestTheMarkOfAWriterThatIsDoneLeavesTheDisk(t *testing.T) {
	t.Parallel()
	var skipped atomic.Int64
	options := Options{FS: vfs.NewMem(), Now: func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }}
	s := open(t, options)
	for _, done := range []bool{false, true} {
		storetest.Must(s.Apply(t.Context(), store.Batch{Mark: &store.Mark{Scope: "scope", Sequence: 1, Done: done}}))(t)
		s = reopen(t, s, options)
	}
	skipped.Store(int64(61 * time.Minute))
	eventually(t, "only the expiry index names the writer", func() bool {
		names := 0
		err := s.disk.Each(appendSpace(nil, privateSpace), appendSpace(nil, firstEpoch), func(key, _ []byte) (bool, error) {
			names += bytes.Count(key, []byte("scope"))
			return true, nil
		})
		return err == nil && names <= 1
	})
}
