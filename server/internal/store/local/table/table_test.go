package table

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"
)

type modelled struct {
	kind     Kind
	deadline int64
	value    []byte
	dirty    bool
}

func put(t *Table, key string, m modelled) {
	hash := Hash(key)
	t.MarkDirty(t.Put(t.Find(hash, key), hash, key, m.kind, m.deadline, m.value))
}

func cleanAll(t *Table, save func(Entry) bool) {
	for at := (Cursor{}); t.Clean(&at, save); {
		if t.NeedsCompaction() {
			t.Compact()
		}
	}
}

func TestAgreesWithAMap(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var table Table
	defer table.Clear()
	model := map[string]modelled{}
	for step := range 200_000 {
		key := strconv.Itoa(random.IntN(3000))
		entry := table.Find(Hash(key), key)
		want, present := model[key]
		if entry.Exists() != present || present && (entry.Kind() != want.kind || entry.Deadline() != want.deadline || !bytes.Equal(entry.Value(), want.value)) {
			t.Fatalf("step %d: key %s differs from the model", step, key)
		}
		switch choice := random.IntN(1000); {
		case choice == 0:
			cleanAll(&table, func(e Entry) bool {
				saved := model[string(e.Key())]
				saved.dirty = false
				model[string(e.Key())] = saved
				if saved.kind == Tombstone {
					delete(model, string(e.Key()))
				}
				return random.IntN(50) > 0
			})
			table.DropTombstones()
			if table.Dirty() != 0 {
				t.Fatalf("step %d: %d entries are still dirty", step, table.Dirty())
			}
		case choice == 1:
			// A walk that is given up must leave the rest for the next one.
			table.Clean(&Cursor{}, func(e Entry) bool {
				table.MarkDirty(e)
				return false
			})
		case choice < 5:
			table.Evict(func(e Entry) {
				if model[string(e.Key())].dirty {
					t.Fatalf("step %d: evicted a dirty entry", step)
				}
				delete(model, string(e.Key()))
			})
		case choice < 100:
			model[key] = modelled{dirty: true}
			put(&table, key, model[key])
		case choice < 300 && present:
			entry.Touch()
		default:
			value := bytes.Repeat([]byte{byte(step)}, random.IntN(1<<random.IntN(14)))
			model[key] = modelled{Kind(1 + random.IntN(7)), random.Int64N(3), value, true}
			put(&table, key, model[key])
		}
		if table.NeedsCompaction() {
			table.Compact()
		}
	}
}

func TestMemoryIsSmallAndGoesBackAfterDeletes(t *testing.T) {
	t.Parallel()
	const keys = 200_000
	var table Table
	defer table.Clear()
	name := func(i int) string { return "uv:2026-12-25:/p/" + strconv.Itoa(1_000_000+i) }
	for i := range keys {
		put(&table, name(i), modelled{kind: 1, value: []byte{1, 2, 3, 4}})
	}
	if perKey := table.Bytes() / keys; perKey > 55 {
		t.Errorf("a key takes %d bytes, want at most 55", perKey)
	}
	full := table.Bytes()
	for i := range keys {
		if i%100 != 0 {
			put(&table, name(i), modelled{})
		}
	}
	cleanAll(&table, func(Entry) bool { return true })
	table.DropTombstones()
	for table.NeedsCompaction() {
		table.Compact()
	}
	if table.Bytes() > full/25 {
		t.Errorf("a hundredth of the keys takes %d of %d bytes", table.Bytes(), full)
	}
}
