package web

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// Roots reads a ca_file, which starts at dir if it is relative. For no file it
// returns nil, which stands for the system's roots.
func Roots(dir, file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file %s holds no certificate in PEM form", file)
	}
	return roots, nil
}
