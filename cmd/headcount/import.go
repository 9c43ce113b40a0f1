package main

type importCommand struct {
	Redis importRedisCommand `cmd:"" help:"Copy HyperLogLogs, bitmaps and counters from a live Redis."`
}
