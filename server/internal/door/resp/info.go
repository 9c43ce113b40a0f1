package resp

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func info(s *session, arguments [][]byte) error {
	server, wanted := s.server, arguments[1:]
	everything := len(wanted) == 0 || slices.ContainsFunc(wanted, func(name []byte) bool {
		return is(name, "all") || is(name, "everything") || is(name, "default")
	})
	var sections []string
	section := func(title string, fields ...any) {
		if everything || slices.ContainsFunc(wanted, func(name []byte) bool { return is(name, title) }) {
			sections = append(sections, "# "+title+"\r\n"+fmt.Sprintf(strings.Repeat("%s:%v\r\n", len(fields)/2), fields...))
		}
	}
	resident := server.Store.Resident()
	section("Server", "redis_version", redisVersion, "server_name", "headcount", "redis_mode", "standalone", "process_id", os.Getpid(),
		"tcp_port", server.address().Port, "uptime_in_seconds", int64(time.Since(server.started)/time.Second))
	section("Clients", "connected_clients", server.Connections(), "maxclients", maxConnections, "blocked_clients", 0)
	section("Memory", "used_memory", resident, "used_memory_human", humanize.IBytes(uint64(resident)), "maxmemory", server.Memory, "maxmemory_policy", "noeviction")
	section("Persistence", "loading", 0, "rdb_changes_since_last_save", server.changes.Load(), "rdb_bgsave_in_progress", 0, "aof_enabled", 1, "aof_rewrite_in_progress", 0)
	section("Stats", "total_connections_received", server.accepted.Load(), "total_commands_processed", server.commands.Load())
	section("Replication", "role", "master", "connected_slaves", 0)
	section("Cluster", "cluster_enabled", 0)
	if keys := s.tx.Keys(); keys > 0 && s.caller.Covers("", false) {
		section("Keyspace", "db0", "keys="+strconv.FormatInt(keys, 10))
	} else {
		section("Keyspace")
	}
	s.reply.verbatim(strings.Join(sections, "\r\n"))
	return nil
}

func resetStatistics(s *session, _ [][]byte) error {
	if s.server.Gate.MayAdminister(s.caller) != nil {
		return errorReply("NOPERM this token has no permissions to run the 'config|resetstat' command")
	}
	s.server.accepted.Store(0)
	s.server.commands.Store(0)
	s.reply.ok()
	return nil
}

// settings are Redis's names for how this server behaves.
func (s *Server) settings() map[string]string {
	sync := "everysec"
	if s.SyncsAlways {
		sync = "always"
	}
	return map[string]string{
		"save": "", "appendonly": "yes", "appendfsync": sync, "databases": "1", "timeout": "0", "cluster-enabled": "no",
		"maxmemory": strconv.FormatInt(s.Memory, 10), "maxmemory-policy": "noeviction", "maxclients": strconv.Itoa(maxConnections),
		"proto-max-bulk-len": strconv.Itoa(s.maxBulk()), "hll-sparse-max-bytes": "3000", "port": strconv.Itoa(s.address().Port),
	}
}

func configGet(s *session, arguments [][]byte) error {
	settings := s.server.settings()
	maps.DeleteFunc(settings, func(name, _ string) bool {
		return !slices.ContainsFunc(arguments[2:], func(wanted []byte) bool { return pattern(strings.ToLower(text(wanted))).matches(name) })
	})
	s.reply.mapHeader(len(settings))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		s.reply.bulk(name, settings[name])
	}
	return nil
}
