package redfish

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

var errNotPinned = errors.New("it is not the one that pin_sha256 names")

// trust says which certificate may be given the password. A pin wins over
// ca_file, so that one node can depart from its provider block.
func (p *provider) trust(t target) (*tls.Config, error) {
	switch {
	case t.pin != nil:
		return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			if sum := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(sum[:], t.pin) {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errNotPinned}
			}
			return nil
		}}, nil
	case t.caFile != "":
		roots, err := p.readAuthorities(t.caFile)
		return &tls.Config{RootCAs: roots}, err
	default:
		return &tls.Config{InsecureSkipVerify: t.insecure}, nil
	}
}

func (p *provider) readAuthorities(path string) (*x509.CertPool, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	if roots, found := p.authorities.Load(path); found {
		return roots.(*x509.CertPool), nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("ca_file %s holds no certificate in PEM form", path)
	}
	p.authorities.Store(path, roots)
	return roots, nil
}
