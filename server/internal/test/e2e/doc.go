// Package e2e holds the tests that cross packages: the real binary, the Go client, a real Redis,
// and a simulation of many replicas against the real store.
package e2e
