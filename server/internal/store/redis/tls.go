package redis

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync/atomic"
)

// tlsDialer verifies a node against the host of its own address, or against the host in the store's URL.
// Some Clusters announce IP addresses, and have a certificate only for the name that clients are given.
type tlsDialer struct {
	// config has the URL's host as its ServerName.
	config *tls.Config
	// urlHostFirst says which name worked last, so that few handshakes fail.
	urlHostFirst atomic.Bool
}

func (d *tlsDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	urlHostFirst := d.urlHostFirst.Load()
	conn, err := d.dialAs(ctx, network, address, urlHostFirst)
	if _, wrongName := errors.AsType[x509.HostnameError](err); !wrongName {
		return conn, err
	}
	if conn, err = d.dialAs(ctx, network, address, !urlHostFirst); err == nil {
		d.urlHostFirst.Store(!urlHostFirst)
	}
	return conn, err
}

func (d *tlsDialer) dialAs(ctx context.Context, network, address string, urlHost bool) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: d.config.Clone()}
	if !urlHost {
		dialer.Config.ServerName = "" // which stands for the address's host
	}
	return dialer.DialContext(ctx, network, address)
}
