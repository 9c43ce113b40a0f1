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

// issueFor makes a private authority, and a certificate from it for a host. It returns their PEM files.
func issueFor(t *testing.T, host string) (authority, certificate, key string) {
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
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "engine"}, NotBefore: from, NotAfter: until, DNSNames: []string{host}}
	if address := net.ParseIP(host); address != nil {
		leaf.DNSNames, leaf.IPAddresses = nil, []net.IP{address}
	}
	sign := func(subject *x509.Certificate, key ed25519.PrivateKey) string {
		return write("CERTIFICATE", storetest.Must(x509.CreateCertificate(rand.Reader, subject, root, key.Public(), rootKey))(t))
	}
	return sign(root, rootKey), sign(leaf, leafKey), write("PRIVATE KEY", storetest.Must(x509.MarshalPKCS8PrivateKey(leafKey))(t))
}

func TestEngineOverTLS(t *testing.T) {
	t.Parallel()
	authority, certificate, key := issueFor(t, "127.0.0.1")
	for _, shape := range engineShapes {
		t.Run(shape, func(t *testing.T) {
			t.Parallel()
			url := startEngine(t, shape, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", authority,
				"--tls-auth-clients", "no", "--tls-cluster", "yes").URL()
			if output := failedStart(t, url); !strings.Contains(output, "SSL_CERT_FILE") {
				t.Errorf("with an unknown authority: %s", output)
			}
			// The certificate lacks the URL's host, so each node must be checked against its own address.
			url = strings.Replace(url, "127.0.0.1", "localhost", 1)
			doorsOf(t, testbed.StartServerOnWith(t, url, []string{"SSL_CERT_FILE=" + authority})).useEveryCommand()
		})
	}
}

func TestAClusterThatAnnouncesAddressesHasACertificateForItsName(t *testing.T) {
	t.Parallel()
	authority, certificate, key := issueFor(t, "localhost")
	url := startEngine(t, "cluster", "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", authority,
		"--tls-auth-clients", "no", "--tls-cluster", "yes").URL()
	trust := "SSL_CERT_FILE=" + authority
	doorsOf(t, testbed.StartServerOnWith(t, strings.Replace(url, "127.0.0.1", "localhost", 1), []string{trust})).useEveryCommand()

	unnamed := testbed.Command(t, "serve", "--http", "127.0.0.1:0")
	unnamed.Env = append(unnamed.Env, trust, "HEADCOUNT_STORE="+url, "HEADCOUNT_ADMIN_TOKEN=shared-admin-token", "HEADCOUNT_RESP=off")
	if output, _ := unnamed.CombinedOutput(); !strings.Contains(string(output), "x509") {
		t.Errorf("with neither name in the certificate: %s", output)
	}
}
