package bitmap

// An entry says where a key's container is. Only entries are kept in order:
// they are small and free of pointers, so a new key moves a sixth of the bytes
// that shifting containers would, and the garbage collector is not involved.
type entry struct{ key, slot uint16 }

// withRoom returns an empty bitmap with room for n containers.
func withRoom(n int) *Bitmap {
	if n == 1 { // the common small bitmap, in one allocation instead of three
		small := new(struct {
			Bitmap
			container [1]container
			entry     [1]entry
		})
		small.directory, small.containers = small.entry[:0], small.container[:0]
		return &small.Bitmap
	}
	b := new(Bitmap)
	b.reserve(n)
	return b
}

// reserve moves the directory and the containers to where exactly n fit.
//
//go:noinline
func (b *Bitmap) reserve(n int) {
	old := b.containers
	b.directory = append(make([]entry, 0, n), b.directory...)
	b.containers = append(make([]container, 0, n), old...)
	clear(old) // it may share the Bitmap's allocation, and would keep data alive
}

// grow makes room for extra more containers.
func (b *Bitmap) grow(extra int) {
	if n := len(b.containers); n+extra > cap(b.containers) {
		b.reserve(min(n+n/2+extra, containerSpan))
	}
}

// at returns the container with the i-th smallest key.
func (b *Bitmap) at(i int) *container { return &b.containers[b.directory[i].slot] }

// find returns the position of key in the directory, or where it belongs.
func (b *Bitmap) find(key uint16) (int, bool) {
	d := b.directory
	if len(d) == 0 || key > d[len(d)-1].key {
		return len(d), false
	}
	// Ids handed out in sequence leave no gaps between keys.
	if i := int(key - d[0].key); i < len(d) && d[i].key == key {
		return i, true
	}
	i := searchEntries(d, key)
	return i, d[i].key == key
}

// searchEntries returns how many entries have a smaller key.
func searchEntries(d []entry, key uint16) int {
	lo, hi := 0, len(d)
	for lo < hi {
		if mid := (lo + hi) >> 1; d[mid].key < key {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// between returns the directory positions [lo, hi) of the containers that a
// range touches. The range must be clamped and not empty.
func (b *Bitmap) between(from, to uint64) (lo, hi int) {
	lo, _ = b.find(uint16(from >> 16))
	hi, found := b.find(uint16((to - 1) >> 16))
	return lo, hi + btoi(found)
}

// uncount takes c out of the totals before a change; recount puts it back after.
func (b *Bitmap) uncount(c *container) {
	b.count -= uint64(c.count)
	b.held -= c.heapSize()
}

func (b *Bitmap) recount(c *container) {
	b.count += uint64(c.count)
	b.held += c.heapSize()
}

// stage takes in a container for a new key, unless it is empty. It cannot be
// found until indexStaged, and keys staged together must ascend.
func (b *Bitmap) stage(key uint16, c container) {
	if c.count == 0 {
		return
	}
	b.grow(1)
	c.key = key
	b.containers = append(b.containers, c)
	b.recount(&c)
}

// indexStaged merges the staged keys into the directory from the back, so each
// entry moves once however many keys are new.
func (b *Bitmap) indexStaged() {
	indexed := len(b.directory)
	d := b.directory[:len(b.containers)]
	unmoved := indexed
	for slot := len(d) - 1; slot >= indexed; slot-- {
		key, ahead := b.containers[slot].key, slot-indexed
		if unmoved > 0 && d[unmoved-1].key > key {
			i := searchEntries(d[:unmoved], key)
			copy(d[i+ahead+1:], d[i:unmoved])
			unmoved = i
		}
		d[unmoved+ahead] = entry{key, uint16(slot)}
	}
	b.directory = d
}

// dropEmpty removes the empty containers at directory positions [lo, hi).
// Nothing may be staged.
func (b *Bitmap) dropEmpty(lo, hi int) {
	holes := make([]uint16, 0, 16)
	kept := b.directory[:lo]
	for _, e := range b.directory[lo:hi] {
		if b.containers[e.slot].count == 0 {
			holes = append(holes, e.slot)
		} else {
			kept = append(kept, e)
		}
	}
	b.directory = append(kept, b.directory[hi:]...)

	n, last := len(b.directory), len(b.containers)-1
	for _, hole := range holes {
		if int(hole) >= n {
			continue
		}
		for b.containers[last].count == 0 {
			last--
		}
		b.containers[hole] = b.containers[last]
		i, _ := b.find(b.containers[hole].key)
		b.directory[i].slot = hole
		last--
	}
	clear(b.containers[n:])
	b.containers = b.containers[:n]
	b.shrink()
}

// shrink gives back a directory that is mostly unused.
func (b *Bitmap) shrink() {
	if n := len(b.containers); n < cap(b.containers)/4 {
		b.reserve(n)
	}
}

// An edit changes containers in ascending order of key, and leaves the
// directory alone until finish.
type edit struct {
	workspace
	emptiedFrom, emptiedTo uint64 // the range of ids whose containers may be empty
}

// changed is called after each change to a container that was uncounted.
func (e *edit) changed(b *Bitmap, c *container) {
	b.recount(c)
	if c.count == 0 {
		if e.emptiedTo == 0 {
			e.emptiedFrom = uint64(c.base())
		}
		e.emptiedTo = uint64(c.base()) + containerSpan
	}
}

// apply replaces b's container at other's key by its combination with other.
// The operation is any but opAnd.
func (e *edit) apply(b *Bitmap, op operation, other *container) {
	if i, found := b.find(other.key); found {
		c := b.at(i)
		b.uncount(c)
		e.update(op, c, other)
		e.changed(b, c)
	} else if op.keeps(onlyRight) {
		b.stage(other.key, other.clone())
	}
}

func (e *edit) finish(b *Bitmap) {
	b.indexStaged()
	if e.emptiedTo != 0 {
		b.dropEmpty(b.between(e.emptiedFrom, e.emptiedTo))
	}
}
