package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"text/tabwriter"
	"time"

	"github.com/headcount/headcount/core/wire"
)

type tokenCommand struct {
	Create tokenCreateCommand `cmd:"" help:"Make an API token, and print it this once."`
	List   tokenListCommand   `cmd:"" help:"List the API tokens."`
	Revoke tokenRevokeCommand `cmd:"" help:"Revoke an API token, and close its connections."`
}

type tokenCreateCommand struct {
	connection
	Name   string   `arg:"" help:"What the token is for."`
	Prefix []string `sep:"none" placeholder:"PREFIX" help:"Cover the keys that start with this. May be repeated."`
	Site   []string `sep:"none" placeholder:"SITE" help:"Cover a site's reports, users and keys. May be repeated."`
	All    bool     `help:"Cover every key."`
	Write  bool     `help:"Allow writing as well as reading."`
}

func (c *tokenCreateCommand) Validate() error {
	for _, prefix := range c.Prefix {
		// An unset shell variable must not open every key.
		if prefix == "" {
			return errors.New("--prefix is empty; to cover every key, use --all")
		}
	}
	scoped := len(c.Prefix) > 0 || len(c.Site) > 0
	if c.All && scoped || !c.All && !scoped {
		return errors.New("say what the token covers: either --all, or any of --prefix and --site")
	}
	return nil
}

func (c *tokenCreateCommand) Run(ctx context.Context) error {
	prefixes := c.Prefix
	for _, site := range c.Site {
		prefixes = append(prefixes, site+":", wire.SitePrefix(site))
	}
	if c.All {
		prefixes = []string{""}
	}
	var made struct{ ID, Token string }
	if err := c.callOnce(ctx, http.MethodPost, "/v1/tokens", map[string]any{"name": c.Name, "prefixes": prefixes, "write": c.Write}, &made); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Made the token with id %s. It cannot be shown again.\n", made.ID)
	_, err := fmt.Println(made.Token)
	return err
}

type tokenListCommand struct{ connection }

func (c *tokenListCommand) Run(ctx context.Context) error {
	var list struct {
		Tokens []struct {
			ID, Name string
			Prefixes []string
			Write    bool
			Created  time.Time
		}
	}
	if err := c.callOnce(ctx, http.MethodGet, "/v1/tokens", nil, &list); err != nil {
		return err
	}
	// The table holds its lines until Flush, which reports any failure.
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "ID\tNAME\tMAY\tCREATED\tPREFIXES")
	for _, token := range list.Tokens {
		may := "read"
		if token.Write {
			may = "write"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%q\n", token.ID, token.Name, may, token.Created.Format(time.DateOnly), token.Prefixes)
	}
	return table.Flush()
}

type tokenRevokeCommand struct {
	connection
	ID string `arg:"" help:"The token's id, as listed."`
}

func (c *tokenRevokeCommand) Run(ctx context.Context) error {
	return c.callOnce(ctx, http.MethodDelete, "/v1/tokens/"+url.PathEscape(c.ID), nil, new(struct{}))
}

func (c connection) callOnce(ctx context.Context, method, path string, body, result any) error {
	server, err := c.admin(ctx)
	if err != nil {
		return err
	}
	return server.Once(ctx, method, path, body, result)
}
