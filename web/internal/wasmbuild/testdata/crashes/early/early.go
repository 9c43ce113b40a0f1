// Package early imports nothing, so the linker may put its initialisation before the runtime's.
package early

var text = []byte("made early")

// Boxed is the only reference to a string on the heap.
var Boxed any = string(text)
