package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/storetest"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

type settings struct {
	Name string `json:"name,omitempty"`
}

func TestFormatsSpellRecordsAsStored(t *testing.T) {
	t.Parallel()
	for want, got := range map[string][]byte{
		`{"version":1,"name":"a"}`: store.JSON[settings](1).Encode(settings{"a"}),
		`{"version":2}`:            store.JSON[settings](2).Encode(settings{}),
		"\x01\x00\x00\x01\x02":     store.Fixed[uint32](1).Encode(258),
		"1/page":                   store.Text('1').Encode("/page"),
	} {
		if string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnUnreadableRowIsNamedAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	ctx, records := t.Context(), stores.Open(t)
	table := store.NewTable(records, "t/", store.Fixed[uint32](1))
	newer := store.NewTable(records, "t/", store.Fixed[uint32](2))
	storetest.Must(records.Swap(ctx, table.Insert("a", 1), newer.Insert("b", 2), store.Swap{Name: "t/c", Value: []byte{1, 0}}, table.Insert("d", 4)))(t)

	var got []string
	for row, err := range table.Scan(ctx, "") {
		got = append(got, fmt.Sprint(row.ID, " ", row.Value, " ", err))
	}
	want := []string{
		"a 1 <nil>", `b 0 cannot read record "t/b": it has format version 2, and this server reads version 1`,
		`c 0 cannot read record "t/c": it is damaged`, "d 4 <nil>",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := table.Update(ctx, "b", func(store.Row[uint32]) (uint32, error) { return 9, nil }); !errors.Is(err, store.ErrUnreadable) {
		t.Errorf("an update of a newer row gave %v", err)
	}
	if first, second := storetest.Must(table.Remove(ctx, "b"))(t), storetest.Must(table.Remove(ctx, "b"))(t); !first || second {
		t.Errorf("it existed: %v, and then %v", first, second)
	}
}

func TestAnUnreadableRowKeepsAPrivateIDHidden(t *testing.T) {
	t.Parallel()
	records := stores.Open(t)
	for _, prefix := range []string{"user/blog/", "token/", "session/", "name/blog/"} {
		storetest.Must(records.Swap(t.Context(), store.Swap{Name: prefix + "ann", Value: []byte{1, 0}}))(t)
		_, err := store.NewTable(records, prefix, store.Fixed[uint32](1)).Get(t.Context(), "ann")
		if want := `cannot read record "` + prefix + `…": it is damaged`; fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRacingUpdatesLoseNothing(t *testing.T) {
	t.Parallel()
	var servers sync.WaitGroup
	shared := stores.OpenShared(t, 4)
	for _, records := range shared {
		servers.Go(func() {
			table := store.NewTable(records, "t/", store.Fixed[uint32](1))
			for range 25 {
				if _, err := table.Update(t.Context(), "n", func(row store.Row[uint32]) (uint32, error) { return row.Value + 1, nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	servers.Wait()
	if row := storetest.Must(store.NewTable(shared[0], "t/", store.Fixed[uint32](1)).Get(t.Context(), "n"))(t); row.Value != 100 {
		t.Errorf("100 updates left %d", row.Value)
	}
}

func TestPagesMeetEachRecordOnce(t *testing.T) {
	t.Parallel()
	records, want := stores.Open(t), []string{"t/a", "t/b", "t/c", "t/d"}
	for _, name := range append([]string{"s", "u"}, want...) {
		storetest.Must(records.Swap(t.Context(), store.Swap{Name: name, Value: []byte{1}}))(t)
	}
	for size := 1; size <= 5; size++ {
		var got []string
		for page, err := range store.RecordPages(t.Context(), records, "t/", size) {
			for _, record := range storetest.Must(page, err)(t) {
				got = append(got, record.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d gave %q", size, got)
		}
	}
}

func FuzzFormats(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x01\x02"))
	f.Add([]byte(`{"version":1,"name":"a"}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		fixed, text, object := store.Fixed[uint32](1), store.Text(1), store.JSON[settings](1)
		if value, err := fixed.Decode(encoded); err == nil && !bytes.Equal(fixed.Encode(value), encoded) {
			t.Errorf("%x is read as %d", encoded, value)
		}
		if value, err := text.Decode(encoded); err == nil && !bytes.Equal(text.Encode(value), encoded) {
			t.Errorf("%x is read as %q", encoded, value)
		}
		if value, err := object.Decode(encoded); err == nil {
			if again, err := object.Decode(object.Encode(value)); err != nil || again != value {
				t.Errorf("%+v came back as %+v: %v", value, again, err)
			}
		}
	})
}
