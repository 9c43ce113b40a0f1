// Package cpu tells the core's kernels which instructions they may use. It
// asks the processor itself because the core links no third-party code.
package cpu

// HasAVX2 reports whether the processor and the operating system support AVX2
// and POPCNT. It is false off amd64 and under the noasm build tag.
var HasAVX2 = detectAVX2()
