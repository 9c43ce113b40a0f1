package bitmap_test

import (
	"fmt"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
)

func Example() {
	monday := bitmap.Of(1, 2, 3, 1_000_000)
	tuesday := bitmap.Of(2, 4, 1_000_000)

	fmt.Println("came back:", bitmap.AndCount(monday, tuesday))
	fmt.Println("new:", slices.Collect(bitmap.AndNot(tuesday, monday).All()))
	// Output:
	// came back: 2
	// new: [4]
}

func ExampleParsePortable() {
	var b bitmap.Bitmap
	b.SetRange(100, 50_000)
	data := b.AppendPortable(nil)

	parsed, err := bitmap.ParsePortable(data)
	fmt.Println(len(data), parsed.Count(), err)
	_, err = bitmap.ParsePortable(data[:10])
	fmt.Println(err)
	// Output:
	// 15 49900 <nil>
	// bitmap: corrupt portable format: cut short
}

func ExampleBitmap_WriteBytes() {
	var b bitmap.Bitmap
	b.WriteBytes([]byte("a"), 0) // 0110 0001
	fmt.Println(slices.Collect(b.All()))

	b.Set(6)
	text := make([]byte, 1)
	b.ReadBytes(text, 0)
	fmt.Println(string(text))
	// Output:
	// [1 2 7]
	// c
}
