//go:build !cgo

package heap

const HoldsPebbleCache = true

func TrimMalloc() {}
