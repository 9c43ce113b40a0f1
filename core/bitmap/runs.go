package bitmap

// Runs are stored flat: first, last, first, last… Both ends are members, so the
// slice never descends and can be searched like an array.

func countArrayRuns(values []uint16) int {
	n, next := 0, -1
	for _, v := range values {
		n += btoi(int(v) != next)
		next = int(v) + 1
	}
	return n
}

// arrayToRuns writes values as runs to the front of out and returns that part.
func arrayToRuns(out, values []uint16) []uint16 {
	n, next := 0, -1
	for _, v := range values {
		if int(v) != next {
			out[n] = v
			n += 2
		}
		out[n-1] = v
		next = int(v) + 1
	}
	return out[:n]
}

// flipInRuns inverts v. It leaves the count to the caller.
func (c *container) flipInRuns(v uint16) {
	runs := c.values()
	i := search(runs, int(v)) &^ 1 // the first run that ends at v or later
	if i < len(runs) && runs[i] <= v {
		switch first, last := runs[i], runs[i+1]; {
		case first == last:
			c.cut(i, 2)
		case v == first:
			runs[i]++
		case v == last:
			runs[i+1]--
		default:
			gap := c.open(i+1, 2)
			gap[0], gap[1] = v-1, v+1
		}
		return
	}
	joinsLeft := i > 0 && runs[i-1] == v-1
	joinsRight := i < len(runs) && runs[i] == v+1
	switch {
	case joinsLeft && joinsRight:
		c.cut(i-1, 2)
	case joinsLeft:
		runs[i-1] = v
	case joinsRight:
		runs[i] = v
	default:
		gap := c.open(i, 2)
		gap[0], gap[1] = v, v
	}
}

// intersectRuns returns how many values a and b share. Unless out is nil, it
// also writes them there as runs and returns the length used.
func intersectRuns(out, a, b []uint16) (count, n int) {
	for i, j := 1, 1; i < len(a) && j < len(b); {
		lastA, lastB := int(a[i]), int(b[j])
		first, last := max(int(a[i-1]), int(b[j-1])), min(lastA, lastB)
		count += max(last-first+1, 0)
		if out != nil {
			out[n], out[n+1] = uint16(first), uint16(last)
			n += 2 * btoi(first <= last)
		}
		i += 2 * btoi(lastA <= lastB)
		j += 2 * btoi(lastB <= lastA)
	}
	return count, n
}

// uniteRuns writes the union of a and b to out, and returns its count and length.
func uniteRuns(out, a, b []uint16) (count, n int) {
	end := -1 // one past the last value written
	for len(a) > 1 || len(b) > 1 {
		if len(a) < 2 || len(b) > 1 && b[0] < a[0] {
			a, b = b, a
		}
		first, next := int(a[0]), max(int(a[1])+1, end)
		a = a[2:]
		out[n] = uint16(first)
		n += 2 * btoi(first > end)
		out[n-1] = uint16(next - 1)
		count += next - max(first, end)
		end = next
	}
	return count, n
}

// sweepRuns does any operation by visiting each point where a run of a or b
// begins or ends. An odd position in a, b or out means being inside a run.
func sweepRuns(op operation, out, a, b []uint16) (count, n int) {
	for i, j := 0, 0; i < len(a) || j < len(b); {
		x, y := edge(a, i), edge(b, j)
		i += btoi(x <= y)
		j += btoi(y <= x)
		if inside := int(op>>(i&1|j&1<<1)) & 1; inside != n&1 {
			point := min(x, y)
			out[n] = uint16(point - n&1)
			count += point * (1 - 2*inside)
			n++
		}
	}
	return count, n
}

// edge returns the value at which membership changes for the i-th time.
func edge(runs []uint16, i int) int {
	if i >= len(runs) {
		return containerSpan + 1
	}
	return int(runs[i]) + i&1
}
