package redis

import (
	"context"
	"crypto/rand"
	_ "embed"
	"strconv"
	"time"
)

const (
	// MaxSnapshots allows for 256 servers with four topics each.
	MaxSnapshots = 1024
	// MaxTopicSize bounds the bytes of all servers' snapshots of one topic, since each server reads them all.
	MaxTopicSize = 16 << 20
	secretTTL    = time.Hour
)

var (
	//go:embed snapshots.lua
	snapshotsSource string
	snapshotsScript = newScript(snapshotsSource)
)

// Snapshot is something that one server tells the others, for as long as it renews it.
type Snapshot struct {
	// Name is TOPIC/SERVER.
	Name string
	// Edition changes with Data. Edition 0 withdraws the snapshot.
	Edition uint64
	// Data is left out when the receiver has this edition already.
	Data []byte
}

// ExchangeSnapshots stores or renews a server's own snapshots with a TTL, and returns all unexpired ones, in
// one round trip. A snapshot that would exceed a limit is dropped. It also returns a random secret that
// all servers share, and that is replaced every hour.
func (s *Store) ExchangeSnapshots(ctx context.Context, ttl time.Duration, own []Snapshot, known map[string]uint64) (live []Snapshot, secret string, err error) {
	arguments := []any{ttl.Milliseconds(), MaxSnapshots, MaxTopicSize, rand.Text(), secretTTL.Milliseconds(), len(own)}
	for _, snapshot := range own {
		arguments = append(arguments, snapshot.Name, snapshot.Edition, snapshot.Data)
	}
	for name, edition := range known {
		arguments = append(arguments, name, edition)
	}
	// Replicas are not waited for: what a failover loses is sent again.
	r := snapshotsScript.call(snapshotKeys, arguments...)
	if err := s.engine.read(ctx, r); err != nil {
		return nil, "", err
	}
	reply, _ := r.reply.([]any)
	if len(reply) == 0 {
		return nil, "", s.engine.clientError(r.err)
	}
	text := func(at int) string {
		found, _ := reply[at].(string)
		return found
	}
	for at := 1; at+2 < len(reply); at += 3 {
		edition, _ := strconv.ParseUint(text(at+1), 10, 64)
		live = append(live, Snapshot{Name: text(at), Edition: edition, Data: []byte(text(at + 2))})
	}
	return live, text(0), nil
}
