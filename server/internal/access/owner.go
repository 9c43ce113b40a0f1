package access

// Owner is a caller whose dashboard session was opened with the admin token.
func Owner() *Caller { return &Caller{role: admin} }
