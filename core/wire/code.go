package wire

// Code names an error, in frames and in HTTP answers alike. Later versions may add codes.
type Code string

// Final codes: the same request would fail again.
const (
	CodeMalformed        Code = "malformed"          // the bytes or the request cannot be parsed
	CodeTooLarge         Code = "too_large"          // a size or a count is past its limit
	CodeUnsupported      Code = "unsupported"        // an unknown version, frame, codec or entry kind
	CodeUnauthorized     Code = "unauthorized"       // the token is missing or wrong
	CodeUnknownSite      Code = "unknown_site"       // no site has that id
	CodeOriginNotAllowed Code = "origin_not_allowed" // the page's origin is not one of the site's
	CodeForbidden        Code = "forbidden"          // this caller may not do that to this key
	CodeInvalidKey       Code = "invalid_key"        // the key is empty or too long
	CodeWrongType        Code = "wrong_type"         // the key holds another type of value
	CodeOutOfRange       Code = "out_of_range"       // an offset, an amount or a date is outside its range
	CodeOverBudget       Code = "over_budget"        // the caller's address has used up a budget
	CodeOverQuota        Code = "over_quota"         // the public prefix has all the keys that it may
	CodeTooOld           Code = "too_old"            // the batch is older than MaxAgeMillis
	CodeNotFound         Code = "not_found"          // no such key, route or record
	CodeBot              Code = "bot"                // the user agent is that of a crawler or a script
)

// Transient codes: the client keeps its batches, backs off and tries again.
const (
	CodeBusy               Code = "busy"                // the server is overloaded or stopping
	CodeOutOfOrder         Code = "out_of_order"        // earlier batches of the writer must come first
	CodeCredentialsExpired Code = "credentials_expired" // the token was good, and needs renewing
	CodeStorageFailed      Code = "storage_failed"      // the store cannot read or write
)
