package redis

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	minMajorVersion = 7
	dialTimeout     = 2 * time.Second
	// defaultReadTimeout is the default of read_timeout. It allows for a script that merges a large import.
	defaultReadTimeout = 10 * time.Second
	poolSize           = 32
)

func connect(ctx context.Context, options Options) (*engine, error) {
	address, err := url.Parse(options.URL)
	// An @ past the host means that a password was cut short. The parsers' own errors would quote it.
	if err != nil || address.Scheme != "redis" && address.Scheme != "rediss" || strings.Contains(address.Opaque+address.Path+address.RawQuery+address.Fragment, "@") {
		return nil, errors.New("the store must be a redis or rediss URL; percent-encode any of / ? # % in the password")
	}
	e, query := &engine{log: options.Logger}, address.Query()
	if query.Has("wait") {
		if e.replicas, err = strconv.Atoi(query.Get("wait")); err != nil || e.replicas < 0 {
			return nil, errors.New("wait must be a number of replicas")
		}
	}
	seeds := query["addr"]
	query.Del("wait")
	query.Del("addr")
	address.RawQuery = query.Encode()
	settings, err := redis.ParseURL(address.String())
	if err != nil {
		return nil, err
	}
	e.timeout = cmp.Or(settings.ReadTimeout, defaultReadTimeout)
	if e.timeout < 0 {
		return nil, errors.New("read_timeout must be a duration such as 10s")
	}
	if err := e.dial(ctx, settings, append([]string{settings.Addr}, seeds...)); err != nil {
		return nil, fmt.Errorf("connecting to %s: %w%s", settings.Addr, err, hintFor(err))
	}
	if err := e.eachNode(ctx, checkNode); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

func hintFor(err error) string {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return " (to trust a private authority, name its PEM file in SSL_CERT_FILE, or add it to the system's)"
	} else if redis.IsAuthError(err) {
		return " (the password is wrong or missing: put :PASSWORD@ or USER:PASSWORD@ before the host)"
	}
	return ""
}

// dial asks the first seed that answers whether it is part of a Cluster.
func (e *engine) dial(ctx context.Context, settings *redis.Options, seeds []string) (err error) {
	quiet := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	settings.DialTimeout, settings.ReadTimeout, settings.PoolTimeout, settings.PoolSize = dialTimeout, e.timeout, dialTimeout, poolSize
	settings.MaxRetries, settings.DialerRetries, settings.ContextTimeoutEnabled, settings.MaintNotificationsConfig = -1, 1, true, quiet
	if settings.TLSConfig != nil {
		settings.Dialer = (&tlsDialer{config: settings.TLSConfig}).dial
	}
	for _, seed := range seeds {
		seedSettings := *settings
		seedSettings.Addr = seed
		node := redis.NewClient(&seedSettings)
		info := node.InfoMap(ctx, "cluster")
		if err = info.Err(); err == nil && info.Item("Cluster", "cluster_enabled") != "1" {
			e.single, e.close = node, sync.OnceValue(node.Close)
			return nil
		}
		_ = node.Close()
		if err == nil || redis.IsAuthError(err) {
			break
		}
	}
	if err != nil {
		return err
	} else if settings.DB != 0 {
		return errors.New("a Cluster has only database 0")
	}
	e.cluster = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: seeds, Username: settings.Username, Password: settings.Password, TLSConfig: settings.TLSConfig, Dialer: settings.Dialer,
		DialTimeout: dialTimeout, ReadTimeout: e.timeout, PoolTimeout: dialTimeout, PoolSize: poolSize,
		MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true, MaintNotificationsConfig: quiet, DisableRoutingPolicies: true,
	})
	e.close = sync.OnceValue(e.cluster.Close)
	return nil
}

func checkNode(ctx context.Context, node *redis.Client) error {
	info, address := node.InfoMap(ctx), node.Options().Addr
	if _, refused := errors.AsType[redis.Error](info.Err()); refused {
		return fmt.Errorf("%s: %w", address, info.Err())
	} else if info.Err() != nil {
		return nil //nolint:nilerr // a node that is down must not keep a server from starting
	}
	version, policy := info.Item("Server", "redis_version"), info.Item("Memory", "maxmemory_policy")
	major, _, _ := strings.Cut(version, ".")
	if number, _ := strconv.Atoi(major); number < minMajorVersion {
		return fmt.Errorf("%s runs version %s, and Headcount needs Redis %d or later, or Valkey", address, version, minMajorVersion)
	}
	if policy != "noeviction" {
		return fmt.Errorf("%s has maxmemory-policy %s, which could drop counts: set it to noeviction", address, policy)
	}
	return nil
}
