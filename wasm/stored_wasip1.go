package main

// The calls here make and read the records of values, which the host stores.

//go:wasmexport followRecord
func followRecord(request uint32) { putBytes(followers[request].Record()) }

//go:wasmexport restoreFollow
func restoreFollow(request uint32) { succeeded(followers[request].Restore(firstField())) }

// restoreLocal takes the fields key and record.
//
//go:wasmexport restoreLocal
func restoreLocal() {
	in := fields(input)
	succeeded(local.RestoreLocal(in.key(), in.next()))
}

// changedKeys takes a batch's record.
//
//go:wasmexport changedKeys
func changedKeys() {
	for _, key := range local.ChangedKeys(firstField()) {
		putText(key)
	}
}

// patchRecord takes a key, its value's record, and then the records of count batches.
//
//go:wasmexport patchRecord
func patchRecord(count uint32, increments bool) {
	in, batches := fields(input), make([][]byte, count)
	key, record := in.key(), in.next()
	for i := range batches {
		batches[i] = in.next()
	}
	if patched, err := local.Patch(key, record, increments, batches...); succeeded(err) {
		putBytes(patched)
	}
}
