package wire

import "encoding/binary"

func (f Hello) appendPayload(dst []byte) []byte {
	return appendText(appendText(append(dst, f.Version), f.Site), f.Token)
}

func (f Batch) appendPayload(dst []byte) []byte {
	dst = appendNumbers(append(dst, f.Writer[:]...), f.Sequence, f.Settled, f.AgeMillis)
	return append(dst, f.Entries...)
}

func (f Compressed) appendPayload(dst []byte) []byte {
	return append(appendNumbers(append(dst, byte(f.Codec)), uint64(f.Size)), f.Data...)
}

func (f Query) appendPayload(dst []byte) []byte {
	dst = appendNumbers(dst, f.Request, uint64(len(f.Keys)))
	for _, key := range f.Keys {
		dst = appendText(dst, key)
	}
	return dst
}

func (f Watch) appendPayload(dst []byte) []byte {
	return appendText(appendNumbers(dst, f.Request), f.Key)
}

func (f Done) appendPayload(dst []byte) []byte {
	return appendNumbers(append(dst, f.Writer[:]...), f.Sequence)
}

func (f Unwatch) appendPayload(dst []byte) []byte { return appendNumbers(dst, f.Request) }
func (Ping) appendPayload(dst []byte) []byte      { return dst }
func (Welcome) appendPayload(dst []byte) []byte   { return dst }
func (Pong) appendPayload(dst []byte) []byte      { return dst }
func (f Unknown) appendPayload(dst []byte) []byte { return append(dst, f.Payload...) }

func (f Ack) appendPayload(dst []byte) []byte {
	dst = appendNumbers(append(dst, f.Writer[:]...), f.Sequence, uint64(len(f.Refusals)))
	for _, refusal := range f.Refusals {
		dst = appendNumbers(dst, uint64(refusal.Entry))
		dst = appendText(appendText(dst, string(refusal.Code)), refusal.Message)
	}
	if len(f.Firsts) > 0 {
		dst = appendNumbers(dst, uint64(len(f.Firsts)))
	}
	for _, entry := range f.Firsts {
		dst = appendNumbers(dst, uint64(entry))
	}
	return dst
}

func (f Retry) appendPayload(dst []byte) []byte {
	dst = appendNumbers(append(dst, f.Writer[:]...), f.Sequence, f.AfterMillis)
	return appendText(dst, string(f.Code))
}

func (f Count) appendPayload(dst []byte) []byte {
	return binary.AppendVarint(appendNumbers(dst, f.Request), f.Value)
}

func (f Error) appendPayload(dst []byte) []byte {
	var transient byte
	if f.Transient {
		transient = 1
	}
	dst = append(appendNumbers(dst, f.Request), transient)
	return appendText(appendText(dst, string(f.Code)), f.Message)
}

func parseFrame(frameType byte, in *reader) Frame {
	switch frameType {
	case typeHello:
		return parseHello(in)
	case typeBatch:
		return parseBatch(in)
	case typeCompressed:
		return Compressed{Codec: Codec(in.byte()), Size: in.count(MaxMessage), Data: in.remainder()}
	case typeQuery:
		return parseQuery(in)
	case typeWatch:
		return Watch{Request: in.positive(), Key: in.text(MaxKey)}
	case typeUnwatch:
		return Unwatch{Request: in.positive()}
	case typePing:
		return Ping{}
	case typeHere:
		return parseHere(in)
	case typeDone:
		return Done{Writer: in.writer(), Sequence: in.positive()}
	case typeFollow:
		return Follow{Request: in.positive(), Key: in.text(MaxKey), Have: in.number()}
	case typeUpdate:
		return Update{Request: in.positive(), Answer: in.byte() != 0, Change: in.bytes(MaxMessage)}
	case typeWelcome:
		return Welcome{}
	case typeAck:
		return parseAck(in)
	case typeRetry:
		return Retry{Writer: in.writer(), Sequence: in.positive(), AfterMillis: in.number(), Code: Code(in.text(maxText))}
	case typeCount:
		return Count{Request: in.positive(), Value: in.signed()}
	case typeError:
		return Error{Request: in.number(), Transient: in.byte() != 0, Code: Code(in.text(maxText)), Message: in.text(MaxMessage)}
	case typePong:
		return Pong{}
	}
	return Unknown{Type: frameType, Payload: in.remainder()}
}

func parseHello(in *reader) Hello {
	hello := Hello{Version: in.byte()}
	if hello.Version != Version {
		// Another version may lay out the rest differently, and deserves to be refused by name.
		in.remainder()
		return hello
	}
	hello.Site, hello.Token = in.text(maxText), in.text(maxText)
	return hello
}

func parseBatch(in *reader) Batch {
	batch := Batch{Writer: in.writer(), Sequence: in.positive(), Settled: in.number(), AgeMillis: in.number(), Entries: in.remainder()}
	if batch.Settled >= batch.Sequence {
		in.fail(ErrMalformed)
	}
	return batch
}

func parseQuery(in *reader) Query {
	query := Query{Request: in.positive()}
	for keys := in.count(MaxUnion); keys > 0 && in.err == nil; keys-- {
		query.Keys = append(query.Keys, in.text(MaxKey))
	}
	if len(query.Keys) == 0 {
		in.fail(ErrMalformed)
	}
	return query
}

func parseAck(in *reader) Ack {
	ack := Ack{Writer: in.writer(), Sequence: in.positive()}
	for refusals := in.count(MaxEntries); refusals > 0 && in.err == nil; refusals-- {
		ack.Refusals = append(ack.Refusals, Refusal{Entry: in.count(MaxEntries - 1), Code: Code(in.text(maxText)), Message: in.text(MaxMessage)})
	}
	if len(in.rest) == 0 {
		return ack
	}
	for firsts := in.count(MaxEntries); firsts > 0 && in.err == nil; firsts-- {
		ack.Firsts = append(ack.Firsts, in.count(MaxEntries-1))
	}
	return ack
}
