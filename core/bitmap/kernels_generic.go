//go:build !amd64 || noasm

package bitmap

func combineBitsets(op operation, out, a, b *bitset) int { return combineBitsetsGo(op, out, a, b) }
func countAnd(a, b *bitset) int                          { return countAndGo(a, b) }
func countShared(a, b []uint16) int                      { return countSharedGo(a, b) }
func extract(out []uint16, s *bitset)                    { extractGo(out, s, 0) }
