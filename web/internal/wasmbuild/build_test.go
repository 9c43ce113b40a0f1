package wasmbuild

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func moduleRoot(t *testing.T) string {
	t.Helper()
	root, err := GoOutput(".", "list", "-m", "-f", "{{.Dir}}")
	if err == nil {
		err = CheckGo(root)
	}
	if errors.Is(err, ErrUnsupportedGo) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestWhatTheRuntimeLacksIsRefused(t *testing.T) {
	t.Parallel()
	root := moduleRoot(t)
	for lack, statements := range map[string]string{
		"goroutines": "go run()",
		"channels":   "c := make(chan int, 1); c <- 1",
		"defer":      "defer run()",
		"recover":    "_ = recover()",
		"finalizers": "runtime.SetFinalizer(new([64]int), func(*[64]int) {})",
		"assertions": "_ = value.(error)",
		"tracebacks": "runtime.FuncForPC(1)",
	} {
		program := filepath.Join(t.TempDir(), "main.go")
		source := "package main\nimport \"runtime\"\nvar value any = runtime.GOOS\nfunc main() {}\n//go:wasmexport run\nfunc run() { " + statements + " }\n"
		if err := os.WriteFile(program, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Build(root, program, Mini); err == nil || !strings.Contains(err.Error(), "has no "+lack) || !strings.Contains(err.Error(), "main.run") {
			t.Errorf("%s: got %v", statements, err)
		}
	}
}

func TestTheSchedulerAndTheCollectorAreNoticed(t *testing.T) {
	t.Parallel()
	for symbol, mention := range map[string]string{"runtime.schedule": "scheduler", "runtime.mheap_ <UsedInIface>": "collector"} {
		reachedFrom, _ := parseDependencies("_ -> runtime.miniStart\nruntime.miniStart -> runtime.newEntry\nruntime.newEntry -> " + symbol + "\n")
		if err := checkLinked(reachedFrom); err == nil || !strings.Contains(err.Error(), mention) || !strings.Contains(err.Error(), "from runtime.newEntry") {
			t.Errorf("%s: got %v", symbol, err)
		}
	}
	if checkLinked(nil) == nil {
		t.Error("an empty listing passed")
	}
}

func TestAnUnknownGoIsNamed(t *testing.T) {
	t.Parallel()
	for installed, supported := range map[string]bool{"go1.26.0": true, "go1.26.8 X:nodwarf5": true, "go1.26rc1": true, "go1.27.0": false, "devel go1.28-abc": false} {
		if err := checkVersion(installed); (err == nil) != supported || err != nil && !strings.Contains(err.Error(), "supports go1.26, and this is "+installed) {
			t.Errorf("%s: got %v", installed, err)
		}
	}
}

func TestCutFunctions(t *testing.T) {
	t.Parallel()
	stock := map[string][]byte{"a.go": []byte("package p\nfunc init() {}\nfunc (t) cut() {}\nfunc cut() { cut() }\nfunc init() {}"), "b.go": []byte("package p\nfunc kept() {}")}
	changed, err := cutFunctions(stock, []byte("package p\nfunc cut() {}\nfunc init() {}"))
	if want := "package p\nfunc _() {}\nfunc (t) cut() {}\nfunc _() { cut() }\nfunc _() {}"; err != nil || len(changed) != 1 || string(changed["a.go"]) != want {
		t.Errorf("got %q, %v", changed, err)
	}
	if _, err := cutFunctions(stock, []byte("package p\nfunc renamed() {}")); err == nil || !strings.Contains(err.Error(), "no function renamed") {
		t.Errorf("a missing function gave %v", err)
	}
}

func TestSignedNumbers(t *testing.T) {
	t.Parallel()
	for number, want := range map[int64]string{0: "\x00", 63: "\x3f", 64: "\xc0\x00", -64: "\x40", -65: "\xbf\x7f", math.MinInt64: "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f"} {
		in := cursor{rest: appendSigned(nil, number)}
		if string(in.rest) != want || in.signed() != number || in.end() != nil {
			t.Errorf("%d is %q", number, appendSigned(nil, number))
		}
	}
}

// A frame of 8 bytes with a constant stored in it has the very instructions of a return address's push.
func TestAFrameThatLooksLikeAPushIsKept(t *testing.T) {
	t.Parallel()
	caller := &function{body: slices.Concat(reloadSP, pushReturn, pushReturn, code{instr(opI32Const, 0), instr(opCall, 0)}, reloadSP, trapIfTold, code{instr(opEnd, 0)})}
	if _, err := (&module{sections: map[byte][]byte{}, functions: []*function{caller}}).passStackPointers(); err != nil {
		t.Fatal(err)
	}
	var ops []opcode
	for _, i := range caller.body {
		ops = append(ops, i.op)
	}
	if want := []opcode{opLocalGet, opI32Const, opI32Sub, opLocalSet, opLocalGet, opI64Const, opI64Store, opLocalGet, opCall, opEnd}; !slices.Equal(ops, want) {
		t.Errorf("got % x, want % x", ops, want)
	}
}

func TestACallOfAnUnknownFormFailsTheBuild(t *testing.T) {
	t.Parallel()
	caller := &function{name: "odd", body: slices.Concat(reloadSP, code{instr(opI32Const, 7), instr(opCall, 0), instr(opEnd, 0)})}
	if _, err := (&module{sections: map[byte][]byte{}, functions: []*function{caller}}).passStackPointers(); !errors.Is(err, errLayout) || !strings.Contains(err.Error(), "odd") {
		t.Errorf("got %v", err)
	}
}

// smallModule has what shrink needs: an entry with the addresses, a reporter that jumps, their names, and data.
func smallModule() []byte {
	address := func(at int64) code { return code{instr(opI64Const, at), instr(opDrop, 0)} }
	jumping := slices.Concat(reloadSP,
		code{instr(opLoop, noResult), instr(opBlock, noResult), instr(opBlock, noResult), instr(opLocalGet, goPlace), {op: opBrTable, depths: []int{0, 1}}, instr(opEnd, 0)},
		code{instr(opF64Const, 5), instr(opDrop, 0), instr(opEnd, 0)},
		code{instr(opI32Const, 1), instr(opLocalSet, goPlace), instr(opBr, 0), instr(opEnd, 0), instr(opUnreachable, 0), instr(opEnd, 0)})
	m := module{
		sections: map[byte][]byte{typeSection: {1, 0x60, 0, 0}, exportSection: []byte("\x01\x0b_initialize\x00\x00")},
		image:    slices.Concat([]byte("\x00table"), make([]byte, 2000), []byte("kept")),
		functions: []*function{
			{locals: []byte{0}, body: slices.Concat(address(1), address(6), address(3000), code{instr(opI32Const, 0), instr(opCall, 1), instr(opDrop, 0), instr(opEnd, 0)})},
			{locals: []byte{1, 1, 0x7f}, body: jumping},
		},
	}
	names := appendSized([]byte("\x04name\x01"), appendSized([]byte{1, 1}, []byte("runtime.miniOutOfBounds")))
	return appendSized(append(m.encode(), customSection), names)
}

func TestShrinkDropsTheTablesAndTheNames(t *testing.T) {
	t.Parallel()
	shrunk, err := shrink(smallModule())
	if err != nil || bytes.Contains(shrunk, []byte("table")) || bytes.Contains(shrunk, []byte("runtime.")) || !bytes.HasSuffix(shrunk, []byte("\x41\xd6\x0f\x0b\x04kept")) {
		t.Errorf("got %q, %v", shrunk, err)
	}
}

func FuzzShrink(f *testing.F) {
	f.Add(smallModule())
	f.Fuzz(func(t *testing.T, linked []byte) {
		shrunk, err := shrink(linked)
		if err != nil {
			return
		}
		if m, err := parseModule(shrunk); err != nil || !bytes.Equal(m.encode(), shrunk) {
			t.Errorf("the result does not read back: %v", err)
		}
	})
}
