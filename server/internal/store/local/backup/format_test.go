package backup

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/headcount/headcount/server/internal/store/local/journal"
	"github.com/headcount/headcount/server/internal/store/storetest"
)

// sampleBackup holds both kinds of item.
func sampleBackup(t testing.TB) []byte {
	var file bytes.Buffer
	if err := Write(&file, func(w *Writer) (err error) {
		for i := range uint64(20) {
			err = errors.Join(err, w.Group(journal.Position{Group: i + 1, Epoch: 1, Keys: int64(i)}, fmt.Appendf(nil, "effects of group %d", i+1)))
		}
		for i := range 20 {
			err = errors.Join(err, w.Pair(fmt.Appendf(nil, "key %d", i), bytes.Repeat([]byte{byte(i)}, i)))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func itemsOf(backup []byte) (items string, err error) {
	err = readItems(bytes.NewReader(backup), func(kind byte, name, value []byte) error {
		items += string(kind) + string(name) + string(value)
		return nil
	})
	return items, err
}

func TestNoFlippedByteOrCutChangesABackupUnseen(t *testing.T) {
	t.Parallel()
	backup := sampleBackup(t)
	want := storetest.Must(itemsOf(backup))(t)
	for at := range backup {
		flipped := bytes.Clone(backup)
		flipped[at] ^= 0xff
		if items, err := itemsOf(flipped); err == nil && items != want || err != nil && !strings.Contains(err.Error(), "damaged") {
			t.Errorf("byte %d: %v", at, err)
		}
		if Verify(bytes.NewReader(backup[:at])) == nil {
			t.Errorf("the first %d bytes pass", at)
		}
	}
}

func FuzzBackup(f *testing.F) {
	backup := sampleBackup(f)
	want := storetest.Must(itemsOf(backup))(f)
	f.Add(backup)
	f.Fuzz(func(t *testing.T, data []byte) {
		if items, err := itemsOf(data); err == nil && (items == "") != (want == "") {
			t.Fatal("an empty backup passed")
		}
	})
}
