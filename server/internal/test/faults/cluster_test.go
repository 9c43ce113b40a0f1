package faults

import (
	"net/http"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestTrialClusterServersAndSlots(t *testing.T) {
	t.Parallel()
	rounds, f := sized(1, 20), startDeployment(t, testbed.StartCluster(t, false), "")
	for round := range rounds {
		server := f.servers[round%len(f.servers)]
		server.Kill()
		f.awaitAcks()
		server.Restart()
		f.balancer.cut()
		f.awaitAcks()
		for _, key := range sharedKeys {
			f.engine.MoveSlotOf(t, key, 0)
		}
		f.awaitAcks()
	}
	acked, lost := f.finish(true)
	t.Logf("%d kills of a server, %d moves of a busy slot: %d acked writes, %d lost", rounds, rounds*len(sharedKeys), acked, lost)
}

// A slot that is half moved takes no marked writes, so clients must hold theirs until it has arrived.
func TestTrialClusterReshard(t *testing.T) {
	t.Parallel()
	slots, f := sized(20, 3000), startDeployment(t, testbed.StartCluster(t, false), "")
	for _, key := range sized(sharedKeys[:1], sharedKeys) {
		f.engine.MoveSlotOf(t, key, sized(100*time.Millisecond, 200*time.Millisecond))
	}
	sources := sized(f.engine.Primaries[:1], f.engine.Primaries)
	for i, from := range sources {
		f.engine.Reshard(t, from, f.engine.Primaries[(i+1)%3], slots)
	}
	f.awaitAcks()
	acked, lost := f.finish(true)
	t.Logf("%d slots moved by redis-cli: %d acked writes, %d lost", slots*len(sources), acked, lost)
}

// On loopback a replica is hardly ever behind, so the short trial cuts it off before the kill.
func TestTrialClusterFailover(t *testing.T) {
	t.Parallel()
	for _, cutOff := range sized([]time.Duration{time.Second}, []time.Duration{0, time.Second}) {
		for _, wait := range []string{"wait=0", "wait=1"} {
			t.Run(wait+",cut="+cutOff.String(), func(t *testing.T) {
				t.Parallel()
				failOver(t, wait, cutOff)
			})
		}
	}
}

func failOver(t *testing.T, wait string, cutOff time.Duration) {
	f, waits := startDeployment(t, testbed.StartCluster(t, true), "&"+wait), wait == "wait=1"
	primary, replica, ctx := f.engine.Primaries[0], f.engine.Replicas[0], t.Context()
	// A replica that has not yet had a byte of the stream does not stand for election.
	f.awaitAcks()
	if cutOff > 0 {
		// The primary has no password, so it turns away a replica that offers one.
		if err := replica.Client.ConfigSet(ctx, "masterauth", "unwanted").Err(); err != nil {
			t.Fatal(err)
		}
		if err := primary.Client.ClientKillByFilter(ctx, "type", "replica").Err(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(cutOff)
	}
	primary.Kill()
	killed := time.Now()
	testbed.Eventually(t, "the replica's promotion", func() bool { return replica.Reports("role:master") })
	promotion := time.Since(killed)
	if waits {
		f.engine.AddReplica(t, replica)
	}
	f.awaitAcks()
	recovery := time.Since(killed)
	// The dead primary is still listed.
	for _, server := range f.servers {
		d := doorsOf(t, server)
		testbed.Eventually(t, "/readyz", func() bool { status, _, _ := d.send("", "GET /readyz", ""); return status == http.StatusOK })
		d.expect("GET /v1/keys?prefix=write:&limit=1", "", http.StatusOK, `"counter"`)
	}
	acked, lost := f.finish(waits)
	t.Logf("%s, replica cut off for %v: %d acked writes, %d lost; promoted after %.1f s, all clients writing after %.1f s",
		wait, cutOff, acked, lost, promotion.Seconds(), recovery.Seconds())
}
