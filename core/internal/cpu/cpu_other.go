//go:build !amd64 || noasm

package cpu

func detectAVX2() bool { return false }
