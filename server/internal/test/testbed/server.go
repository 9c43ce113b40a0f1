package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/headcount/headcount/server/client"
)

// Server is a running `headcount serve`.
type Server struct {
	*process
	URL, Data, AdminToken string
	// RESP is the address of the Redis port, or "off" for a server that has none.
	RESP string

	t     testing.TB
	flags []string
	// variables are added to its environment.
	variables []string
	// openFiles, if not 0, is its ulimit -n.
	openFiles int
}

var (
	listening = regexp.MustCompile(`(?m)^Listening on (https?://\S+)\n`)
	redisPort = regexp.MustCompile(`(?m)^Redis port on (\S+)\n`)
)

// StartServer starts a server on free ports, with an empty data folder.
func StartServer(t testing.TB, flags ...string) *Server {
	t.Helper()
	return StartServerWithOpenFiles(t, 0, flags...)
}

// StartServerWithOpenFiles is StartServer under a limit on open files.
func StartServerWithOpenFiles(t testing.TB, openFiles int, flags ...string) *Server {
	t.Helper()
	s := &Server{URL: "http://127.0.0.1:" + freePort(t), RESP: "127.0.0.1:" + freePort(t), Data: t.TempDir(), t: t, flags: flags, openFiles: openFiles}
	s.Restart()
	token, err := os.ReadFile(filepath.Join(s.Data, "admin-token"))
	if err != nil {
		t.Fatal(err)
	}
	s.AdminToken = strings.TrimSpace(string(token))
	return s
}

// StartServerOn starts a server whose store is at a redis:// URL. All such servers share one admin token.
func StartServerOn(t testing.TB, storeURL string, flags ...string) *Server {
	t.Helper()
	return StartServerOnWith(t, storeURL, nil, flags...)
}

// StartServerOnWith is StartServerOn with more variables in the server's environment.
func StartServerOnWith(t testing.TB, storeURL string, variables []string, flags ...string) *Server {
	t.Helper()
	s := &Server{URL: "http://127.0.0.1:" + freePort(t), RESP: "off", Data: t.TempDir(), AdminToken: "shared-admin-token", t: t, flags: flags}
	s.variables = append([]string{"HEADCOUNT_STORE=" + storeURL, "HEADCOUNT_ADMIN_TOKEN=" + s.AdminToken}, variables...)
	s.Restart()
	return s
}

// Restart kills the server if it is running, and starts it with the same ports and folder.
func (s *Server) Restart() {
	s.t.Helper()
	if s.process != nil {
		s.Kill()
	}
	arguments := append([]string{"serve", "--data", s.Data, "--http", strings.TrimPrefix(s.URL, "http://")}, s.flags...)
	command := Command(s.t, arguments...)
	command.Env = append(command.Env, "HEADCOUNT_RESP="+s.RESP)
	command.Env = append(command.Env, s.variables...)
	if s.openFiles != 0 {
		command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -n "$0" && exec "$@"`, strconv.Itoa(s.openFiles)}, command.Args...)
	}
	s.process = start(s.t, command, listening.MatchString)
	s.URL = listening.FindStringSubmatch(s.Output())[1]
	s.RESP = "off"
	if line := redisPort.FindStringSubmatch(s.Output()); line != nil {
		s.RESP = line[1]
	}
}

// Dial returns a client with the admin token, which is closed when the test ends.
func (s *Server) Dial() *client.Client {
	s.t.Helper()
	c, err := client.Dial(s.t.Context(), client.Config{Server: s.URL, Token: s.AdminToken, Timeout: patience})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

// Command prepares a client command with this server's URL and admin token.
func (s *Server) Command(arguments ...string) *exec.Cmd {
	s.t.Helper()
	command := Command(s.t, arguments...)
	command.Env = append(command.Env, "HEADCOUNT_SERVER="+s.URL, "HEADCOUNT_TOKEN="+s.AdminToken)
	return command
}
