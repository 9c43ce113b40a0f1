package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/headcount/headcount/cmd/headcount/internal/admin"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/client"
)

const (
	tokenVariable      = "HEADCOUNT_TOKEN"
	adminTokenVariable = "HEADCOUNT_ADMIN_TOKEN"
	adminTokenFile     = "admin-token"
)

// connection holds the flags of every client command. A token is never a flag, since other users
// of a machine can read those.
type connection struct {
	Server  string        `env:"HEADCOUNT_SERVER" default:"http://127.0.0.1:8080" placeholder:"URL" help:"The server (${default}). Its token comes from HEADCOUNT_TOKEN."`
	Data    string        `env:"HEADCOUNT_DATA" default:"${data}" placeholder:"DIR" help:"With no token set, use the admin token of a local server from this folder (${default})."`
	Timeout time.Duration `env:"HEADCOUNT_TIMEOUT" default:"30s" placeholder:"DURATION" help:"Give up on a server that is away for this long (${default})."`
}

func (c connection) dial(ctx context.Context, onError func(error)) (*client.Client, error) {
	token, source, missing := c.token()
	// Dial even with no token, so that the likelier mistake is reported first: a wrong URL or a stopped server.
	dialled, err := client.Dial(ctx, client.Config{Server: c.Server, Token: token, Timeout: c.Timeout, OnError: onError})
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case !refused || errors.Is(err, client.ErrUnreachable):
		return dialled, err
	case missing != nil:
		return nil, missing
	case refusal.Code == wire.CodeUnauthorized:
		return nil, fmt.Errorf("the server refused the token from %s: %w", source, err)
	}
	return nil, err
}

// admin dials first, which explains a wrong URL or token as the other commands do.
func (c connection) admin(ctx context.Context) (admin.Server, error) {
	server, err := c.dial(ctx, func(error) {})
	if err != nil {
		return admin.Server{}, err
	}
	_ = server.Close() // nothing was written to it
	token, _, err := c.token()
	return admin.Server{URL: c.Server, Token: token, Timeout: c.Timeout}, err
}

func (c connection) token() (token, source string, err error) {
	for _, variable := range []string{tokenVariable, adminTokenVariable} {
		if token := strings.TrimSpace(os.Getenv(variable)); token != "" {
			return token, variable, nil
		}
	}
	if !isLoopback(c.Server) {
		return "", "", errors.New("no token: set " + tokenVariable)
	}
	path := filepath.Join(c.Data, adminTokenFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return "", "", fmt.Errorf("no token: set %s, or name the server's folder with --data (%w)", tokenVariable, err)
	}
	return strings.TrimSpace(string(content)), path, nil
}

func isLoopback(server string) bool {
	parsed, err := url.Parse(server)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(parsed.Hostname())
	return parsed.Hostname() == "localhost" || err == nil && address.IsLoopback()
}
