package e2e

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

// peakMemory returns the most memory that the server has had resident, in bytes.
func peakMemory(t *testing.T, c *respConn) (peak int64) {
	t.Helper()
	status, err := os.ReadFile("/proc/" + c.info("process_id") + "/status")
	check(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &peak)
	check(t, err)
	return peak << 10
}

func TestTheHighestBitNeverBuildsTheFlatString(t *testing.T) {
	t.Parallel()
	const flat = 512 << 20
	server := testbed.StartServer(t)
	c := dialRESP(t, server.RESP)
	c.expect("SETBIT k 4294967295 1", ":0")
	if usage := c.integer("MEMORY", "USAGE", "k"); usage >= 1000 {
		t.Errorf("the key takes %d bytes", usage)
	}
	c.expect("BITOP NOT others k", ":536870912")
	for restarts := range 2 {
		for command, want := range map[string]string{
			"STRLEN k":                     ":536870912",
			"BITCOUNT k":                   ":1",
			"BITCOUNT k 1 -2 BIT":          ":0",
			"BITPOS k 1":                   ":4294967295",
			"GETRANGE k -2 -1":             "$\x00\x01",
			"BITFIELD k GET u8 #536870911": "*[:1]",
			"BITCOUNT others":              ":4294967295",
			"BITPOS others 0":              ":4294967295",
			"GETRANGE others -2 -1":        "$\xff\xfe",
			"BITOP XOR all k others":       ":536870912",
			"SETRANGE k 5 \x00":            ":536870912",
			"PFCOUNT k":                    "-WRONGTYPE…",
			"INCR k":                       "-ERR value is not an integer or out of range",
			"APPEND k x":                   "-ERR string exceeds maximum allowed size…",
		} {
			c.expect(command, want)
		}
		c.expect("BITCOUNT all", ":4294967296")
		if peak := peakMemory(t, c); peak > flat/2 {
			t.Errorf("after %d restarts the server has held %d MiB", restarts, peak>>20)
		}
		server.Restart()
		c = dialRESP(t, server.RESP)
	}
}

// openTerminal returns the two ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (user, program *os.File) {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(t, err)
	user = os.NewFile(uintptr(fd), "terminal")
	check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 200}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	check(t, err)
	program, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { _, _ = user.Close(), program.Close() })
	return user, program
}

// Only on a terminal does redis-cli build its help from COMMAND DOCS.
func TestRedisCLIWorksOnATerminal(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	user, program := openTerminal(t)
	cli := redisTool(t, "redis-cli", server)
	cli.Env = append(os.Environ(), "TERM=xterm", "REDISCLI_HISTFILE="+os.DevNull)
	cli.Stdin, cli.Stdout, cli.Stderr = program, program, program
	check(t, cli.Start())
	check(t, user.SetDeadline(time.Now().Add(time.Minute)))

	screen := bufio.NewReader(user)
	await := func(want string) {
		t.Helper()
		for shown := ""; !strings.HasSuffix(shown, want); {
			next, _, err := screen.ReadRune()
			if err != nil {
				t.Fatalf("%v: the screen shows %q, without %q", err, shown, want)
			}
			shown += string(next)
		}
	}
	for _, step := range [][2]string{{"pfadd k a b", "(integer) 1"}, {"pfcount k", "(integer) 2"}, {"help pfadd", "Adds elements"}, {"quit", ""}} {
		await(server.RESP + "> ")
		_, err := user.WriteString(step[0] + "\r")
		check(t, err)
		await(step[1])
	}
	check(t, cli.Wait())
}
