package wire

const (
	typeHello       = 0x01
	typeBatch       = 0x02
	typeCompressed  = 0x03
	typeQuery       = 0x04
	typeWatch       = 0x05
	typeUnwatch     = 0x06
	typePing        = 0x07
	typeHere        = 0x08
	typeDone        = 0x09
	typeFollow      = 0x0a
	firstServerType = 0x80

	typeWelcome = 0x81
	typeAck     = 0x82
	typeRetry   = 0x83
	typeCount   = 0x84
	typeError   = 0x85
	typePong    = 0x86
	typeUpdate  = 0x87
)

// Writer names a source of numbered batches: 128 random bits, one per tab or process.
type Writer [16]byte

// Hello opens every connection and every POST body. It names a site, a token or both.
type Hello struct {
	Version byte
	Site    string
	Token   string
}

// Batch carries one numbered set of changes. Writer, Sequence and Entries never change once it is
// sealed; Settled and AgeMillis are filled in each time that it is sent.
type Batch struct {
	Writer Writer
	// Sequence starts at 1 for each writer.
	Sequence uint64
	// Settled says that the batches numbered up to it were acked or given up. It is below Sequence.
	Settled uint64
	// AgeMillis is the time since the batch was sealed.
	AgeMillis uint64
	// Entries is what AppendEntry builds and ParseEntries reads.
	Entries []byte
}

// Codec names the compression of a Compressed frame.
type Codec byte

// The codecs that a server reads.
const (
	Deflate Codec = 1 // RFC 1951, with no wrapper
	Zstd    Codec = 2
)

// Compressed holds a message of Batch frames that is Size bytes long once decompressed.
type Compressed struct {
	Codec Codec
	Size  int
	Data  []byte
}

// Query asks once for a key's count, or for the count of the union of several HLLs.
type Query struct {
	Request uint64
	Keys    []string
}

// Watch asks for a key's count now and whenever it changes.
type Watch struct {
	Request uint64
	Key     string
}

// Unwatch ends the watch, or the following, that was opened under Request.
type Unwatch struct{ Request uint64 }

// Ping asks for a Pong, so that a client can tell a quiet link from a dead one.
type Ping struct{}

// Done says that the batches of Writer up to Sequence are acked, and that no copy of them is left to be
// sent. The server then forgets the writer within an hour, unless a later batch comes. It has no answer.
type Done struct {
	Writer   Writer
	Sequence uint64
}

// Welcome accepts a Hello.
type Welcome struct{}

// Ack says that a batch is stored, but for the refused entries. The client drops the batch.
type Ack struct {
	Writer   Writer
	Sequence uint64
	Refusals []Refusal
	// Firsts are the indexes of the entries whose check-in was the day's first, or whose Claim won.
	Firsts []int
}

// Refusal is the final rejection of the batch's entry at index Entry.
type Refusal struct {
	Entry   int
	Code    Code
	Message string
}

// Retry says that a batch was not taken, and should be sent again after at least AfterMillis.
type Retry struct {
	Writer      Writer
	Sequence    uint64
	AfterMillis uint64
	Code        Code
}

// Count answers a Query or a Watch. Only a counter's value can be negative.
type Count struct {
	Request uint64
	Value   int64
}

// Error fails a request or, when Request is 0, the connection.
type Error struct {
	Request uint64
	// Transient says that the same thing may work later.
	Transient bool
	Code      Code
	Message   string
}

// Pong answers a Ping.
type Pong struct{}

// Unknown is a frame of a type that this version does not have. A client ignores it, and a
// server answers CodeUnsupported.
type Unknown struct {
	Type    byte
	Payload []byte
}

func (Hello) frameType() byte      { return typeHello }
func (Batch) frameType() byte      { return typeBatch }
func (Compressed) frameType() byte { return typeCompressed }
func (Query) frameType() byte      { return typeQuery }
func (Watch) frameType() byte      { return typeWatch }
func (Unwatch) frameType() byte    { return typeUnwatch }
func (Ping) frameType() byte       { return typePing }
func (Done) frameType() byte       { return typeDone }
func (Welcome) frameType() byte    { return typeWelcome }
func (Ack) frameType() byte        { return typeAck }
func (Retry) frameType() byte      { return typeRetry }
func (Count) frameType() byte      { return typeCount }
func (Error) frameType() byte      { return typeError }
func (Pong) frameType() byte       { return typePong }
func (f Unknown) frameType() byte  { return f.Type }
