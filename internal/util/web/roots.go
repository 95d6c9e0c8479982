package web

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/napctl/napctl/internal/util/textfile"
)

const maxPEMBytes = 4 << 20

// Roots reads a ca_file, which starts at dir if it is relative. For no file it
// returns nil, which stands for the system's roots.
func Roots(dir, file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	file = textfile.InDir(dir, file)
	pem, err := textfile.Read(file, maxPEMBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file %s holds no certificate in PEM form", file)
	}
	return roots, nil
}

// KeyPair is tls.LoadX509KeyPair for files that may have a byte-order mark, which would hide their first block.
func KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := textfile.Read(certFile, maxPEMBytes)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := textfile.Read(keyFile, maxPEMBytes)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}
