package wire

// Limits on following.
const (
	// MaxFollows is the most keys that a connection may follow.
	MaxFollows = 64
	// MaxFollowedBytes is the most that a followed value may take as a Change, and MaxFollowedBits the
	// most bits that it may have set.
	MaxFollowedBytes = 512 << 10
	MaxFollowedBits  = 1 << 24
)

// Follow asks for a key's value and, on a websocket, for its later changes until Unwatch.
//
// Its answer is from a read that began after the frames before it were handled, and comes before the
// answers to those after it. So the answer holds exactly the batches that the connection has had acked.
type Follow struct {
	Request uint64
	// Key is empty to ask for another answer to a Request that this connection is following.
	Key string
	// Have is the Digest of the value that the client holds, or 0.
	Have uint64
}

// Update brings a follower's value up to date.
type Update struct {
	Request uint64
	// Answer says that it answers a Follow.
	Answer bool
	// Change is what AppendChange builds and Value.Apply reads. It applies to the value after the
	// connection's last Update for Request or, for the first, to the one that the Follow said it had.
	Change []byte
}

func (Follow) frameType() byte { return typeFollow }
func (Update) frameType() byte { return typeUpdate }

func (f Follow) appendPayload(dst []byte) []byte {
	return appendNumbers(appendText(appendNumbers(dst, f.Request), f.Key), f.Have)
}

func (f Update) appendPayload(dst []byte) []byte {
	var answer byte
	if f.Answer {
		answer = 1
	}
	dst = appendNumbers(append(appendNumbers(dst, f.Request), answer), uint64(len(f.Change)))
	return append(dst, f.Change...)
}
