package wire

import "github.com/headcount/headcount/core/hll"

// Identity says how a visit names its visitor.
type Identity byte

// The identities.
const (
	// Derived leaves the server to tell visitors apart by address and user agent, for a day.
	Derived Identity = 0
	// ByRegister sends only the register that the visitor's id raises.
	ByRegister Identity = 1
	// ByID sends the id itself and a presence token, from a page that cannot hash.
	ByID Identity = 2
)

const (
	// TokenSize is the size of a presence token.
	TokenSize    = 8
	registerSize = 3
)

// VisitValue is a page view or an event. Its entry's key is the URL.
type VisitValue struct {
	Identity Identity
	// Register goes with ByRegister.
	Register hll.Register
	// ID and Token go with ByID.
	ID    [16]byte
	Token [TokenSize]byte
	// Referrer is a host, or empty.
	Referrer string
	// Event is empty for a page view.
	Event string
}

func (v *VisitValue) append(dst []byte) []byte {
	dst = append(dst, byte(v.Identity))
	switch v.Identity {
	case ByRegister:
		var one hll.Sketch
		one.Raise(v.Register)
		dst = one.AppendDelta(dst)
	case ByID:
		dst = append(append(dst, v.ID[:]...), v.Token[:]...)
	}
	return appendText(appendText(dst, v.Referrer), v.Event)
}

// parseVisit returns nil if the value is malformed.
func parseVisit(value []byte) *VisitValue {
	in := reader{rest: value}
	visit := &VisitValue{Identity: Identity(in.byte())}
	switch visit.Identity {
	case Derived:
	case ByRegister:
		one, err := hll.ParseDelta(in.take(registerSize))
		if err != nil || one.Len() != 1 {
			return nil
		}
		for register := range one.All() {
			visit.Register = register
		}
	case ByID:
		copy(visit.ID[:], in.take(len(visit.ID)))
		copy(visit.Token[:], in.take(TokenSize))
	default:
		return nil
	}
	visit.Referrer, visit.Event = in.text(MaxKey), in.text(MaxKey)
	if in.err != nil || len(in.rest) > 0 {
		return nil
	}
	return visit
}

// Here says that the connection's visitor is on a page, until the next Here or the connection's end.
type Here struct {
	// Token has TokenSize bytes that all of a visitor's tabs share, or none in storage-free mode.
	Token string
	// URL, if empty, is that of the last Visit entry in the same message.
	URL string
}

func (Here) frameType() byte { return typeHere }

func (f Here) appendPayload(dst []byte) []byte { return appendText(appendText(dst, f.Token), f.URL) }

func parseHere(in *reader) Here {
	here := Here{Token: in.text(MaxKey), URL: in.text(MaxKey)}
	if here.Token != "" && len(here.Token) != TokenSize {
		in.fail(ErrMalformed)
	}
	return here
}
