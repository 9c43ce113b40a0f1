package userjwt

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// fetchTimeout leaves room within the 10 seconds that a websocket has for its Hello.
	fetchTimeout  = 5 * time.Second
	maxKeySetSize = 256 << 10
	maxKeys       = 100
	// A smaller modulus is weak, and a larger one makes every forged JWT costly to refuse.
	minRSABits, maxRSABits = 2048, 8192
)

// A redirect could lead from https to http, or to a host that the admin never named.
var jwksClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// publicKey is one of a provider's signing keys. Its id and its algorithm may be empty.
type publicKey struct {
	id, algorithm, thumbprint string
	public                    crypto.PublicKey
}

// fetchKeys reads a JSON Web Key Set. Its errors are shown to anyone, so they hold no address and nothing of the answer's body.
func fetchKeys(ctx context.Context, address string) ([]publicKey, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutAddress(err)
	}
	response, err := jwksClient.Do(request)
	if err != nil {
		return nil, withoutAddress(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxKeySetSize+1))
	if err != nil {
		return nil, withoutAddress(err)
	} else if len(body) > maxKeySetSize {
		return nil, fmt.Errorf("its answer is over %d bytes", maxKeySetSize)
	}
	return parseKeys(body)
}

func withoutAddress(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its TLS certificate is not trusted")
	} else if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("it did not answer in time")
	}
	return errors.New("it cannot be reached")
}

// parseKeys skips the keys that it cannot use, as RFC 7517 asks: providers list keys for encryption too.
func parseKeys(body []byte) (keys []publicKey, err error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(body, &set) != nil || set.Keys == nil {
		return nil, errors.New("its answer is not a JSON Web Key Set")
	} else if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("it lists over %d keys", maxKeys)
	}
	for _, encoded := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) != nil || !verifiesSignatures(&key) {
			continue
		}
		if thumbprint, err := key.Thumbprint(crypto.SHA256); err == nil {
			keys = append(keys, publicKey{id: key.KeyID, algorithm: key.Algorithm, thumbprint: string(thumbprint), public: key.Key})
		}
	}
	return keys, nil
}

func verifiesSignatures(key *jose.JSONWebKey) bool {
	if public, ok := key.Key.(*rsa.PublicKey); ok && (public.N.BitLen() < minRSABits || public.N.BitLen() > maxRSABits) {
		return false
	}
	return key.IsPublic() && (key.Use == "" || key.Use == "sig")
}
