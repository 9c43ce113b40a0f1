// Package redact keeps visitors' addresses out of the server's log.
//
// No log call names a caller, but errors from the network do, and so does net/http.
package redact

import (
	"context"
	"log"
	"log/slog"
	"regexp"
	"strings"
)

// address matches an IP address as package net writes it.
var address = regexp.MustCompile(`(\[[[:xdigit:].]*:[[:xdigit:]:.]*(%[^\]]*)?\]|\b\d{1,3}(\.\d{1,3}){3}\b)(:\d+)?`)

func scrub(text string) string { return address.ReplaceAllLiteralString(text, "[address]") }

// WithoutAddresses returns a logger that takes IP addresses out of a call's "cause" or "error".
func WithoutAddresses(logger *slog.Logger) *slog.Logger { return slog.New(scrubber{logger.Handler()}) }

type scrubber struct{ slog.Handler }

func (s scrubber) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attribute := range record.Attrs {
		if attribute.Key == "cause" || attribute.Key == "error" {
			attribute.Value = slog.StringValue(scrub(attribute.Value.Resolve().String()))
		}
		clean.AddAttrs(attribute)
	}
	return s.Handler.Handle(ctx, clean)
}

func (s scrubber) WithAttrs(attributes []slog.Attr) slog.Handler {
	return scrubber{s.Handler.WithAttrs(attributes)}
}

func (s scrubber) WithGroup(name string) slog.Handler { return scrubber{s.Handler.WithGroup(name)} }

// ForHTTP returns an ErrorLog for an http.Server.
func ForHTTP(logger *slog.Logger) *log.Logger { return log.New(httpLines{logger}, "", 0) }

type httpLines struct{ logger *slog.Logger }

// peersFault matches what any stranger can cause at will, and so fill a log with.
var peersFault = regexp.MustCompile(`^(http: TLS handshake error|http2: (server|received)|timeout waiting for)`)

func (h httpLines) Write(line []byte) (int, error) {
	level := slog.LevelWarn
	if peersFault.Match(line) {
		level = slog.LevelDebug
	}
	h.logger.Log(context.Background(), level, "a connection failed", "cause", scrub(strings.TrimSpace(string(line))))
	return len(line), nil
}
