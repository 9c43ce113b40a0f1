package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/headcount/headcount/cmd/headcount/internal/admin"
)

const (
	// ampleMemory keeps every key of every workload resident.
	ampleMemory = "4GiB"
	// defaultMemory is that of headcount serve.
	defaultMemory = "512MiB"
	// site is the one site of a workload, and sitePath its route.
	site     = "app"
	sitePath = "v1/sites/" + site
	// idleTime is how long a server idles before its memory is read.
	idleTime = 5 * time.Second
)

// durability is one sync mode, as Headcount's --sync and as Redis's appendfsync.
type durability struct{ sync, appendfsync string }

var (
	syncAlways      = durability{"always", "always"}
	syncEverySecond = durability{"1s", "everysec"}

	headcountReadyLine = regexp.MustCompile(`(?s)Redis port on (\S+)\n.*Listening on http://(\S+)\n`)
)

// A server is Headcount or a peer, under test.
type server struct {
	name   string
	client *redis.Client
	// process is nil for a Redis that was given by URL.
	process *process
	dir     string
	// http and token are Headcount's alone.
	http, token string
}

// api calls Headcount's HTTP routes as the admin.
func (s *server) api() admin.Server {
	return admin.Server{URL: "http://" + s.http, Token: s.token, Timeout: serverTimeout}
}

func (t *trial) putSite(s *server, settings map[string]any) error {
	return s.api().Put(t.ctx, sitePath, settings, new(any))
}

func (t *trial) connect(options *redis.Options) *redis.Client {
	logging.Disable() // failures come back as errors too
	options.Protocol, options.MaxRetries, options.DialerRetries = 2, -1, 1
	options.ReadTimeout, options.WriteTimeout = serverTimeout, serverTimeout
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	client := redis.NewClient(options)
	t.addCleanup(client.Close)
	return client
}

func (t *trial) headcount(arguments ...string) *exec.Cmd {
	command := exec.CommandContext(t.ctx, t.Program, arguments...)
	// The user's settings could point this server at real data.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HEADCOUNT_") })
	if t.Cores > 0 {
		command.Env = append(command.Env, "GOMAXPROCS="+strconv.Itoa(t.Cores))
	}
	return command
}

func (t *trial) startHeadcount(dir, memory string, mode durability) (*server, error) {
	token := rand.Text()
	command := t.headcount("serve", "--data", dir, "--http", "127.0.0.1:0", "--resp", "127.0.0.1:0", "--memory", memory, "--sync", mode.sync)
	command.Env = append(command.Env, "HEADCOUNT_ADMIN_TOKEN="+token)
	p, addresses, err := t.launch(command, headcountReadyLine)
	if err != nil {
		return nil, err
	}
	return &server{name: "Headcount", client: t.connect(&redis.Options{Addr: addresses[1]}), process: p, dir: dir, http: addresses[2], token: token}, nil
}

func (t *trial) freshHeadcount(memory string, mode durability) (*server, error) {
	dir, err := t.folder()
	if err != nil {
		return nil, err
	}
	return t.startHeadcount(dir, memory, mode)
}

// restartCold gives a server's data to a new process, which has nothing cached and a peak of its own.
func (t *trial) restartCold(s *server, memory string) (*server, error) {
	if err := s.process.end(); err != nil {
		return nil, err
	}
	s, err := t.startHeadcount(s.dir, memory, syncAlways)
	if err != nil {
		return nil, err
	}
	return s, t.settle(s.process)
}

// coldHeadcount loads data with ample memory, which is quickest, and then serves it within memory.
func (t *trial) coldHeadcount(memory string, load func(*server) error) (*server, error) {
	s, err := t.freshHeadcount(ampleMemory, syncAlways)
	if err != nil {
		return nil, err
	}
	if err := load(s); err != nil {
		return nil, err
	}
	return t.restartCold(s, memory)
}

// A pair is Headcount, then Redis.
type pair [2]*server

func (t *trial) startPair(mode durability) (pair, error) { return t.startPairWithin(ampleMemory, mode) }

func (t *trial) startPairWithin(memory string, mode durability) (pair, error) {
	peer, err := t.openRedis(mode)
	if err != nil {
		return pair{}, fmt.Errorf("%w: %w", errNoRedis, err)
	}
	ours, err := t.freshHeadcount(memory, mode)
	return pair{ours, peer}, err
}

// each works on one server at a time, so that they never compete for the machine.
func (p pair) each(work func(i int, s *server) error) error {
	for i, s := range p {
		if err := work(i, s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// idleMemory returns a server's RSS once it has been idle for a while.
func (t *trial) idleMemory(s *server) (float64, error) {
	t.sleep(t.scaledTime(idleTime))
	if s.process != nil {
		now, _, err := s.process.memory()
		return now, err
	}
	info, err := s.client.Info(t.ctx, "memory").Result()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(field(info, "used_memory_rss"), 64)
}
