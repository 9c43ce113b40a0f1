package wasmbuild

import (
	"maps"
	"slices"
)

const header = "\x00asm\x01\x00\x00\x00"

// The sections' ids, in whose order they come.
const (
	customSection   = 0
	typeSection     = 1
	importSection   = 2
	functionSection = 3
	memorySection   = 5
	exportSection   = 7
	elementSection  = 9
	codeSection     = 10
	dataSection     = 11
)

const (
	functionKind = 0
	// maxImage is far more data than a module for browsers can have.
	maxImage = 64 << 20
)

// module is the linker's output, decoded as far as it is rewritten.
type module struct {
	// sections has those that are not decoded, and appendTo drops the custom ones.
	sections map[byte][]byte
	// imported is the number of imported functions, which come first among the functions' indexes.
	imported  int
	functions []*function
	// exports has the indexes of the exported functions, by name.
	exports map[string]int64
	// image is what the data puts in memory, from address 0.
	image []byte
}

type function struct {
	name      string
	signature int
	// locals is their encoded declaration, and body ends with the function's own end.
	locals []byte
	body   code
}

// at returns the function with an index, or nil if that is an import's.
func (m *module) at(index int64) *function {
	if index -= int64(m.imported); index >= 0 && index < int64(len(m.functions)) {
		return m.functions[index]
	}
	return nil
}

func parseModule(encoded []byte) (*module, error) {
	m, in := &module{sections: map[byte][]byte{}, exports: map[string]int64{}}, cursor{rest: encoded}
	if string(in.take(len(header))) != header {
		return nil, errLayout
	}
	readers := map[byte]func(*cursor){
		customSection: m.readNames, importSection: m.readImports, functionSection: m.readSignatures,
		exportSection: m.readExports, codeSection: m.readBodies, dataSection: m.readData,
	}
	for len(in.rest) > 0 {
		id := in.byte()
		m.sections[id] = in.sized()
		if read := readers[id]; read != nil {
			section := cursor{rest: m.sections[id]}
			read(&section)
			if err := section.end(); err != nil {
				return nil, err
			}
		}
	}
	return m, in.err
}

func (m *module) readImports(in *cursor) {
	m.imported = in.count()
	for range m.imported {
		in.sized() // the module
		in.sized() // the name
		in.expect(functionKind)
		in.unsigned() // the signature
	}
}

func (m *module) readSignatures(in *cursor) {
	for range in.count() {
		m.functions = append(m.functions, &function{signature: in.unsigned()})
	}
}

func (m *module) readExports(in *cursor) {
	for range in.count() {
		name, kind, index := in.sized(), in.byte(), in.unsigned()
		if kind == functionKind {
			m.exports[string(name)] = int64(index)
		}
	}
}

func (m *module) readBodies(in *cursor) {
	if in.count() != len(m.functions) {
		in.fail()
	}
	for _, f := range m.functions {
		whole := in.sized()
		body := cursor{rest: whole}
		for range body.count() {
			body.unsigned() // how many locals
			body.byte()     // their type
		}
		f.locals = whole[:len(whole)-len(body.rest)]
		for len(body.rest) > 0 {
			f.body = append(f.body, body.instruction())
		}
		if body.err != nil {
			in.fail()
		}
	}
}

func (m *module) readData(in *cursor) {
	for range in.count() {
		in.expect(0) // active, in memory 0
		in.expect(byte(opI32Const))
		address := in.signed()
		in.expect(byte(opEnd))
		data := in.sized()
		if address < 0 || address > maxImage {
			in.fail()
			return
		}
		m.image = append(m.image, make([]byte, max(0, int(address)+len(data)-len(m.image)))...)
		copy(m.image[address:], data)
	}
}

func (m *module) readNames(in *cursor) {
	const functionNames = 1
	if string(in.sized()) != "name" {
		in.rest = nil
		return
	}
	in.expect(functionNames)
	in.unsigned() // their size
	for range in.count() {
		if f, name := m.at(int64(in.unsigned())), in.sized(); f != nil {
			f.name = string(name)
		}
	}
}

func (m *module) encode() []byte {
	signatures, bodies := appendUnsigned(nil, len(m.functions)), appendUnsigned(nil, len(m.functions))
	for _, f := range m.functions {
		body := slices.Clone(f.locals)
		for _, i := range f.body {
			body = i.appendTo(body)
		}
		signatures, bodies = appendUnsigned(signatures, f.signature), appendSized(bodies, body)
	}
	sections := maps.Clone(m.sections)
	sections[functionSection], sections[codeSection], sections[dataSection] = signatures, bodies, encodeData(m.image)
	delete(sections, customSection)
	encoded := []byte(header)
	for _, id := range slices.Sorted(maps.Keys(sections)) {
		encoded = appendSized(append(encoded, id), sections[id])
	}
	return encoded
}

// encodeData leaves out only long runs of zeros. Go's linker cuts at every short one too, and the
// addresses of its thousands of segments compress far worse than the zeros do.
func encodeData(image []byte) []byte {
	const longRun = 1024
	var segments []byte
	count := 0
	for at := 0; at < len(image); at++ {
		if image[at] == 0 {
			continue
		}
		start, end := at, at+1
		for ; at < len(image) && at-end < longRun; at++ {
			if image[at] != 0 {
				end = at + 1
			}
		}
		segments = instr(opI32Const, int64(start)).appendTo(append(segments, 0))
		segments, count, at = appendSized(append(segments, byte(opEnd)), image[start:end]), count+1, end
	}
	return append(appendUnsigned(nil, count), segments...)
}
