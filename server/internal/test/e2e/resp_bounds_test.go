package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestATransactionCannotOutgrowItsMemory(t *testing.T) {
	t.Parallel()
	c := dialRESP(t, testbed.StartServer(t, "--memory", "64MiB").RESP)
	c.expect("SET k "+strings.Repeat("v", 20_000), "+OK")
	commands := [][]string{{"MULTI"}}
	for i := range 1500 {
		commands = append(commands, []string{"BITOP", "NOT", strconv.Itoa(i), "k"})
	}
	replies := c.pipeline(append(commands, []string{"EXEC"})...)
	if last := replies[len(replies)-1].String(); !strings.HasPrefix(last, "*[:20000") || !strings.Contains(last, "-OOM") {
		t.Errorf("EXEC gave %.200s", last)
	}
	c.expect("EXISTS 1499", ":0")
	c.expect("KEYS "+strings.Repeat("?", 4097), "-ERR a pattern has at most 4096 bytes")
}

func TestUnreadRepliesDoNotStarveOtherWriters(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t, "--memory", "64MiB")
	deaf, other := dialRESP(t, server.RESP), dialRESP(t, server.RESP)
	other.expect("SET k "+strings.Repeat("v", 30_000), "+OK")
	_, err := deaf.Write(encodeCommands(slices.Repeat([][]string{{"GET", "k"}}, 2000)...))
	check(t, err)
	testbed.Eventually(t, "the replies pile up", func() bool {
		processed, _ := strconv.Atoi(other.info("total_commands_processed"))
		return processed > 270
	})
	other.expect("SET large "+strings.Repeat("v", 4<<20), "+OK")
}
