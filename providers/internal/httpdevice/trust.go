package httpdevice

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/web"
	"github.com/napctl/napctl/providers"
)

var errNotPinned = errors.New("it is not the one that pin_sha256 names")

// TrustAttributes are those that ParseTrust reads.
var TrustAttributes = []fleet.Attribute{
	{Name: "ca_file", Type: fleet.TypeText},
	{Name: "pin_sha256", Type: fleet.TypeText},
	{Name: "insecure_skip_verify", Type: fleet.TypeBool},
	{Name: "min_tls_version", Type: fleet.TypeText},
}

var tlsVersions = map[string]uint16{"1.0": tls.VersionTLS10, "1.1": tls.VersionTLS11, "1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}

// Trust says which TLS server may be given the credentials.
type Trust struct {
	caFile     string
	pin        []byte
	insecure   bool
	minVersion uint16
}

// ParseTrust reads TrustAttributes.
func ParseTrust(p *providers.SettingsParser) Trust {
	t := Trust{caFile: p.Get("ca_file").Text, insecure: p.Get("insecure_skip_verify").Bool, minVersion: tls.VersionTLS12}
	if p.Has("ca_file") && t.caFile == "" {
		p.Reject("ca_file", "must name a file")
	}
	if p.Has("pin_sha256") {
		var err error
		if t.pin, err = hex.DecodeString(strings.ReplaceAll(p.Get("pin_sha256").Text, ":", "")); err != nil || len(t.pin) != sha256.Size {
			p.Reject("pin_sha256", "must be the certificate's SHA-256 fingerprint: 64 hexadecimal digits, with or without colons")
		}
	}
	if t.insecure && (p.Has("ca_file") || p.Has("pin_sha256")) {
		p.Reject("insecure_skip_verify", "must not be true together with ca_file or pin_sha256")
	}
	if p.Has("min_tls_version") {
		t.minVersion = tlsVersions[p.Get("min_tls_version").Text]
		if t.minVersion == 0 {
			p.Reject("min_tls_version", `must be "1.0", "1.1", "1.2" or "1.3", in quotes`)
		}
	}
	return t
}

// cipherSuites adds to Go's defaults the other suites with AES, since older firmware offers only RSA key exchange.
// Go prefers its defaults where the device has one of them.
func cipherSuites() []uint16 {
	older := collect.Filter(tls.InsecureCipherSuites(), func(suite *tls.CipherSuite) bool { return strings.Contains(suite.Name, "_AES_") })
	return collect.Map(slices.Concat(tls.CipherSuites(), older), func(suite *tls.CipherSuite) uint16 { return suite.ID })
}

// config returns the TLS configuration. A pin overrides ca_file, so that one node can differ from its provider block. The godebug
// line in go.mod allows certificates with a negative serial number.
func (f *Factory) config(t Trust) (_ *tls.Config, err error) {
	config := &tls.Config{MinVersion: t.minVersion, CipherSuites: cipherSuites(), InsecureSkipVerify: t.insecure}
	switch {
	case t.pin != nil:
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if sum := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(sum[:], t.pin) {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errNotPinned}
			}
			return nil
		}
	case t.caFile != "":
		config.RootCAs, err = f.readAuthorities(t.caFile)
	}
	return config, err
}

func (f *Factory) readAuthorities(file string) (*x509.CertPool, error) {
	if roots, found := f.authorities.Load(file); found {
		return roots.(*x509.CertPool), nil
	}
	roots, err := web.Roots(f.Dir, file)
	if err == nil {
		f.authorities.Store(file, roots)
	}
	return roots, err
}
