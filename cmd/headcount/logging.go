package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
)

type logFlags struct {
	LogFormat string     `env:"HEADCOUNT_LOG_FORMAT" default:"text" enum:"text,json" placeholder:"text|json" help:"Format of the log on standard error (${default})."`
	LogLevel  slog.Level `env:"HEADCOUNT_LOG_LEVEL" default:"info" placeholder:"LEVEL" help:"Least level to log: debug, info, warn or error (${default})."`
}

func (f logFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// redisLog takes go-redis's own lines. They are at debug level, as each failure is also reported as an error.
type redisLog struct{ *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, values ...any) {
	l.DebugContext(ctx, fmt.Sprintf(format, values...))
}

// logFailedStart is for programs that read JSON. People get the command's own error.
func (f logFlags) logFailedStart(err error) {
	if f.LogFormat == "json" {
		f.logger().Error("cannot start", "cause", err)
	}
}
