package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

// A bitModel follows random flips of a dataset's bits. A flip always has something to store.
type bitModel struct {
	dataset
	random *rand.Rand
	// flipped holds the present value of each bit that has changed.
	flipped map[bitAddress]uint64
}

type bitAddress struct {
	key string
	id  int
}

func newBitModel(d dataset) *bitModel {
	return &bitModel{d, rand.New(rand.NewPCG(5, 6)), map[bitAddress]uint64{}}
}

func (m *bitModel) pick() (at bitAddress, value uint64) {
	i := m.random.IntN(len(m.keys))
	at = bitAddress{m.keys[i], m.random.IntN(m.bits())}
	if value, ok := m.flipped[at]; ok {
		return at, value
	}
	return at, bitAt(m.values[i], at.id)
}

// read returns a GETBIT, and its right reply.
func (m *bitModel) read() (command []byte, reply string) {
	at, value := m.pick()
	return encode("GETBIT", at.key, strconv.Itoa(at.id)), fmt.Sprint(":", value)
}

// flip returns a SETBIT, and its right reply.
func (m *bitModel) flip() (command []byte, reply string) {
	at, value := m.pick()
	m.flipped[at] = 1 - value
	return encode("SETBIT", at.key, strconv.Itoa(at.id), fmt.Sprint(1-value)), fmt.Sprint(":", value)
}

// expectFlips reads back up to limit of the bits that have changed.
func (t *trial) expectFlips(s *server, m *bitModel, limit int) error {
	for at, value := range m.flipped {
		if limit--; limit < 0 {
			break
		}
		if err := t.expect(s, value, "GETBIT", at.key, at.id); err != nil {
			return err
		}
	}
	return nil
}
