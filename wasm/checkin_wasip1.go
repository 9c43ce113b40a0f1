package main

import "github.com/headcount/headcount/core/wire"

// ownKey reads the fields site and event.
func ownKey() string {
	in := fields(input)
	return wire.OwnKey(string(in.next()), string(in.next()))
}

// checkIn returns the sequence of its batch.
//
//go:wasmexport checkIn
func checkIn(now float64, done bool) float64 {
	key := ownKey()
	if _, err := local.Bitmap(key); !succeeded(err) {
		return 0
	}
	sequence, err := local.CheckIn(int64(now), key, done)
	succeeded(err)
	return float64(sequence)
}

//go:wasmexport checkedIn
func checkedIn() bool {
	bits, err := local.Bitmap(ownKey())
	return succeeded(err) && bits.Local().Get(0)
}

//go:wasmexport setToken
func setToken() { local.SetToken(string(firstField())) }
