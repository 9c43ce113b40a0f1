// Package miniruntime is the few parts of a Go runtime that the module needs. docs/internals/web.md says how
// it is built, and what code may not use.
//
// Nothing imports it. web/internal/wasmbuild lays these files over the installed runtime:
//
//	overlay/entry.s      the module's entry, in place of Go's start-up
//	overlay/start.go     the one stack, initialisation, the collector's roots, and crashing with a message
//	overlay/replace.go   the functions that take the place of the runtime's own
//	heap                 the allocator and the collector, which are plain Go and have tests of their own
//
// Maps, slices, strings and interfaces stay Go's. The files in overlay are a part of package runtime, and
// use its unexported names, so they suit only the Go versions that the builder names.
package miniruntime
