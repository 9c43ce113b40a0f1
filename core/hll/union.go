package hll

// maxIncremental is the longest list for which a union updates its summary as it
// goes. Past it, one pass over all the registers at the end is cheaper.
const maxIncremental = 64

// A Union merges many sketches faster than [Sketch.Merge] does. The zero value
// is empty and ready to use. It is 16 kB and never allocates: reuse it.
type Union struct {
	all     ranks
	summary summary
	stale   bool // the summary is behind the registers
}

// Add merges s into the union.
func (u *Union) Add(s *Sketch) {
	if s.isList() {
		u.addList(s.list())
		return
	}
	u.stale = true
	u.all.add(s)
}

func (u *Union) addList(l list) {
	if u.stale || l.len() > maxIncremental {
		u.stale = true
		u.all.addList(l)
		return
	}
	for i := range l.len() {
		if r := l.at(i); r.Rank > u.all[r.Index] {
			u.summary = u.summary.raised(u.all[r.Index], r.Rank)
			u.all[r.Index] = r.Rank
		}
	}
}

// AddDelta merges the output of [Sketch.AppendDelta] into the union without
// building a sketch. It refuses what [ParseDelta] refuses; the union may then
// hold part of data, and should be reset.
func (u *Union) AddDelta(data []byte) error {
	switch layoutOf(data) {
	case layoutRanked:
		u.stale = true
		return u.all.addRanked(data)
	case layoutPlain:
		u.stale = true
		return u.all.addPlain(data)
	}
	d, err := openSparse(data)
	var chunk [128 * entrySize]byte
	for err == nil && d.left > 0 {
		l := list(chunk[:min(len(chunk), d.left*entrySize)])
		if err = d.read(l); err == nil {
			u.addList(l)
		}
	}
	return err
}

// Count is [Sketch.Count] for the union.
func (u *Union) Count() uint64 {
	t := u.summary
	if u.stale {
		t = u.all.summary()
	}
	count := t.count()
	if t.roundsUnlikeRedis(count) {
		h := u.all.histogram()
		return t.countByRank(&h)
	}
	return count
}

// Sketch returns the union as a new sketch, in the smallest form.
func (u *Union) Sketch() *Sketch {
	s := new(Sketch)
	s.assign(&u.all)
	return s
}

// Reset empties the union.
func (u *Union) Reset() { *u = Union{} }
