package replica

import "github.com/headcount/headcount/core/wire"

// These let a host bring a stored value up to date from the records of batches: a value that nothing
// follows just now, or a local one that other replicas store too. A damaged or expired batch changes nothing.

// ChangedKeys returns the key of each change in a batch's record.
func (r *Replica) ChangedKeys(batch []byte) (keys []string) {
	for _, entry := range r.entriesOf(batch) {
		if entry.Kind != wire.Visit {
			keys = append(keys, entry.Key)
		}
	}
	return keys
}

// Patch returns a value's record, which is empty for none, with the batches' changes to key made in it.
// Increments are the only changes that must not be made twice, so the host says whether to make them.
func (r *Replica) Patch(key string, record []byte, increments bool, batches ...[]byte) ([]byte, error) {
	var v wire.Value
	if len(record) > 0 {
		var err error
		if v, err = decodeValue(record); err != nil {
			return nil, err
		}
	}
	for _, batch := range batches {
		for _, entry := range r.entriesOf(batch) {
			if entry.Key == key && (increments || !isIncrement(entry)) {
				overlay(&v, entry)
			}
		}
	}
	if v.IsMissing() {
		return record, nil
	}
	return encodeValue(v), nil
}

func (r *Replica) entriesOf(record []byte) []wire.Entry {
	if _, b, err := r.decodeRecord(record); err == nil {
		return b.parse()
	}
	return nil
}
