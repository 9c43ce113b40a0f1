package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

// Format turns a record's value into bytes and back.
type Format[T any] struct {
	Encode func(T) []byte
	Decode func([]byte) (T, error)
}

// ErrDamaged is a Format's answer to bytes that have the right version and the wrong shape.
var ErrDamaged = errors.New("it is damaged")

// VersionError is a Format's answer to bytes of another version.
type VersionError struct{ Found, Wanted int }

func (e VersionError) Error() string {
	return fmt.Sprintf("it has format version %d, and this server reads version %d", e.Found, e.Wanted)
}

// JSON stores a struct as a JSON object that also has the field "version". Marshalling T must not fail.
func JSON[T any](version int) Format[T] {
	return Format[T]{
		Encode: func(value T) []byte {
			object, _ := json.Marshal(value)
			encoded := fmt.Appendf(nil, `{"version":%d`, version)
			if len(object) > len("{}") {
				encoded = append(encoded, ',')
			}
			return append(encoded, object[1:]...)
		},
		Decode: func(encoded []byte) (value T, err error) {
			var header struct{ Version int }
			if err := json.Unmarshal(encoded, &header); err != nil {
				return value, err
			}
			if header.Version != version {
				return value, VersionError{header.Version, version}
			}
			err = json.Unmarshal(encoded, &value)
			return value, err
		},
	}
}

// Binary stores a version byte, and then what appendTo writes and parse reads.
func Binary[T any](version byte, appendTo func([]byte, T) []byte, parse func([]byte) (T, bool)) Format[T] {
	return Format[T]{
		Encode: func(value T) []byte { return appendTo([]byte{version}, value) },
		Decode: func(encoded []byte) (none T, err error) {
			if len(encoded) == 0 {
				return none, ErrDamaged
			}
			if encoded[0] != version {
				return none, VersionError{int(encoded[0]), int(version)}
			}
			if value, ok := parse(encoded[1:]); ok {
				return value, nil
			}
			return none, ErrDamaged
		},
	}
}

// Fixed is Binary for a number or a struct of fixed size, in big-endian order.
func Fixed[T any](version byte) Format[T] {
	return Binary(version, func(dst []byte, value T) []byte {
		dst, _ = binary.Append(dst, binary.BigEndian, value) // it fails only for a type of no fixed size
		return dst
	}, func(data []byte) (value T, ok bool) {
		size, err := binary.Decode(data, binary.BigEndian, &value)
		return value, err == nil && size == len(data)
	})
}

// Text is Binary for a string.
func Text(version byte) Format[string] {
	return Binary(version,
		func(dst []byte, text string) []byte { return append(dst, text...) },
		func(data []byte) (string, bool) { return string(data), true })
}
