package main

type importCommand struct {
	Log    importLogCommand    `cmd:"" help:"Count the visits in a web server's access logs."`
	Events importEventsCommand `cmd:"" help:"Record who did an event on which day, from CSV files."`
	Redis  importRedisCommand  `cmd:"" help:"Copy HyperLogLogs, bitmaps and counters from a live Redis."`
}
