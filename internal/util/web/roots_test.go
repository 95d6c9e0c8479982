package web

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPEMFilesFromWindows(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	save := func(kind string, der []byte) string {
		text := string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
		path := filepath.Join(dir, kind)
		must(os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
		return path
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	cert, err := x509.CreateCertificate(strings.NewReader(strings.Repeat("1", 100)), &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)
	pair, err := KeyPair(save("CERTIFICATE", cert), save("PRIVATE KEY", private))
	must(err)
	want := x509.NewCertPool()
	want.AddCert(pair.Leaf)
	if got, err := Roots(dir, "CERTIFICATE"); err != nil || !got.Equal(want) {
		t.Errorf("the roots are not the certificate: %v", err)
	}
	if _, err := Roots(dir, "/dev/zero"); err == nil || !strings.Contains(err.Error(), "limit of 4 MiB") {
		t.Errorf("a file with no end gave %v", err)
	}
}
