package redfish

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"

	"github.com/napctl/napctl/internal/web"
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

func (p *provider) readAuthorities(file string) (*x509.CertPool, error) {
	if roots, found := p.authorities.Load(file); found {
		return roots.(*x509.CertPool), nil
	}
	roots, err := web.Roots(p.dir, file)
	if err == nil {
		p.authorities.Store(file, roots)
	}
	return roots, err
}
