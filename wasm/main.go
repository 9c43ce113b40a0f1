// Command wasm exports core/replica to JavaScript, as a wasip1 reactor. It has no logic of its own.
//
// An instance holds one replica. The host passes numbers as parameters, and byte strings as fields
// in the buffer that reserve returns: each is a little-endian 32-bit length and then the bytes.
// Results go back in order through the host's put functions, and a refusal through its refuse.
// web/sdk/engine.ts is the other side; any change to an export needs a new abiVersion in both.
// A new export does not: the script asks whether the module has it.
package main

func main() {}
