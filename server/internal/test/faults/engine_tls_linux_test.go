package faults

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/store/storetest"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// issueForLoopback makes a private authority, and a certificate from it. It returns their PEM files.
func issueForLoopback(t *testing.T) (authority, certificate, key string) {
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	_, rootKey, _ := ed25519.GenerateKey(nil)
	_, leafKey, _ := ed25519.GenerateKey(nil)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "engine"}, NotBefore: from, NotAfter: until, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	sign := func(subject *x509.Certificate, key ed25519.PrivateKey) string {
		return write("CERTIFICATE", storetest.Must(x509.CreateCertificate(rand.Reader, subject, root, key.Public(), rootKey))(t))
	}
	return sign(root, rootKey), sign(leaf, leafKey), write("PRIVATE KEY", storetest.Must(x509.MarshalPKCS8PrivateKey(leafKey))(t))
}

func TestEngineOverTLS(t *testing.T) {
	t.Parallel()
	authority, certificate, key := issueForLoopback(t)
	for _, shape := range engineShapes {
		t.Run(shape, func(t *testing.T) {
			t.Parallel()
			url := startEngine(t, shape, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", authority,
				"--tls-auth-clients", "no", "--tls-cluster", "yes").URL()
			if output := failedStart(t, url); !strings.Contains(output, "SSL_CERT_FILE") {
				t.Errorf("with an unknown authority: %s", output)
			}
			// The first seed fails, and each later one must be checked against its own name.
			url = strings.Replace(url, "127.0.0.1", "localhost", 1)
			doorsOf(t, testbed.StartServerOnWith(t, url, []string{"SSL_CERT_FILE=" + authority})).useEveryCommand()
		})
	}
}
