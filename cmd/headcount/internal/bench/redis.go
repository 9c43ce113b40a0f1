package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	errNoRedis     = errors.New("cannot use Redis")
	redisReadyLine = regexp.MustCompile(`Ready to accept connections`)
)

func (t *trial) openRedis(mode durability) (*server, error) {
	open := t.startRedis
	if t.RedisURL != "" {
		open = t.useRunningRedis
	}
	s, err := open(mode)
	if err != nil {
		return nil, err
	}
	info, err := s.client.Info(t.ctx, "server").Result()
	if err != nil {
		return nil, err
	}
	if version := field(info, "valkey_version"); version != "" {
		t.Note("The peer is Valkey " + version)
	} else {
		t.Note("The peer is Redis " + field(info, "redis_version"))
	}
	return s, nil
}

// freeAddress finds a port for a peer, since neither picks its own when given port 0.
func freeAddress() (*net.TCPAddr, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return listener.Addr().(*net.TCPAddr), listener.Close()
}

func (t *trial) startRedis(mode durability) (*server, error) {
	dir, err := t.folder()
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	p, _, err := t.launch(exec.CommandContext(t.ctx, t.RedisProgram, "--bind", "127.0.0.1", "--port", strconv.Itoa(address.Port),
		"--dir", dir, "--save", "", "--appendonly", "yes", "--appendfsync", mode.appendfsync), redisReadyLine)
	if err != nil {
		return nil, err
	}
	s := &server{name: "Redis", client: t.connect(&redis.Options{Addr: address.String()}), process: p}
	t.addCleanup(func() error {
		// Unlike a kill, this also ends a rewrite of the AOF, which would slow the next workload.
		_ = s.client.ConfigSet(t.ctx, "appendonly", "no").Err()
		return nil
	})
	return s, nil
}

// useRunningRedis takes a running Redis only if it is empty, and leaves it as it was found.
func (t *trial) useRunningRedis(mode durability) (*server, error) {
	options, err := redis.ParseURL(t.RedisURL)
	if err != nil {
		// The parser's error may repeat the password.
		return nil, errors.New("its URL must be redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS")
	}
	options.Password = cmp.Or(options.Password, t.RedisPassword)
	s := &server{name: "Redis", client: t.connect(options)}
	keyspace, err := s.client.Info(t.ctx, "keyspace").Result()
	if err != nil {
		return nil, err
	}
	if strings.Contains(keyspace, "keys=") {
		return nil, fmt.Errorf("%s has keys, and the benchmark needs an empty server", options.Addr)
	}
	if err := t.configure(s, mode); err != nil {
		t.Note(fmt.Sprintf("Redis refused CONFIG (%v), so it may sync less often than Headcount", err))
	}
	t.addCleanup(func() error { return t.deleteWritten(s) })
	// Turning the AOF on starts a rewrite, and no write is synced until that ends.
	for deadline := time.Now().Add(serverTimeout); time.Now().Before(deadline); t.sleep(20 * time.Millisecond) {
		info, err := s.client.Info(t.ctx, "persistence").Result()
		if err != nil {
			return nil, err
		}
		if field(info, "aof_rewrite_in_progress") != "1" && field(info, "aof_rewrite_scheduled") != "1" {
			t.Note("Redis has aof_enabled:" + field(info, "aof_enabled"))
			return s, nil
		}
	}
	return nil, errors.New("its rewrite of the AOF does not end")
}

func (t *trial) configure(s *server, mode durability) error {
	for _, setting := range [][2]string{{"appendfsync", mode.appendfsync}, {"appendonly", "yes"}} {
		name := setting[0]
		before, err := s.client.ConfigGet(t.ctx, name).Result()
		if err != nil {
			return err
		}
		if err := s.client.ConfigSet(t.ctx, name, setting[1]).Err(); err != nil {
			t.Note(fmt.Sprintf("Redis keeps %s %s", name, before[name]))
			return err
		}
		t.addCleanup(func() error { return s.client.ConfigSet(context.WithoutCancel(t.ctx), name, before[name]).Err() })
	}
	return nil
}

func (t *trial) deleteWritten(s *server) error {
	ctx := context.WithoutCancel(t.ctx)
	for _, keys := range t.written {
		err := stream(ctx, s, keys.count, func(dst []byte, i int) []byte { return keys.appendCommand(dst, "DEL", i) }, nil)
		if err != nil {
			return fmt.Errorf("deleting the benchmark's keys from Redis: %w", err)
		}
	}
	// Freed pages would count against Redis in the next workload. Not every Redis has this command.
	_ = s.client.Do(ctx, "MEMORY", "PURGE").Err()
	return nil
}
