package peer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// The login to a SecureEtcd, which may use the keys under /napctl/ and no others.
const (
	EtcdUser     = "napctl"
	EtcdPassword = "canary-etcd-password"
)

// SecureEtcd is one member that requires TLS, a client's certificate and a login.
type SecureEtcd struct {
	*Etcd
	// Dir holds ca.pem, and the certificates client.pem and named.pem with
	// client.key and named.key. Only named.pem logs in by itself, as EtcdUser.
	Dir  string
	root *clientv3.Client
}

// StartSecureEtcd runs it until the test ends.
func StartSecureEtcd(t testing.TB) *SecureEtcd {
	t.Helper()
	e := &SecureEtcd{Dir: t.TempDir()}
	ca := e.issue(t, "ca", "test authority", nil)
	e.issue(t, "server", "server", &ca)
	e.issue(t, "client", "", &ca)
	e.issue(t, "named", EtcdUser, &ca)
	secure := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{e.issue(t, "root", "root", &ca)}}
	secure.RootCAs.AddCert(ca.Leaf)
	e.Etcd = startEtcd(t, 1, secure, "--client-cert-auth", "--trusted-ca-file", filepath.Join(e.Dir, "ca.pem"),
		"--cert-file", filepath.Join(e.Dir, "server.pem"), "--key-file", filepath.Join(e.Dir, "server.key"), "--bcrypt-cost", "4")

	var err error
	e.root, err = clientv3.New(clientv3.Config{Endpoints: e.Endpoints, TLS: secure, Logger: zap.NewNop()})
	e.must(e.root, err)
	t.Cleanup(func() { _ = e.root.Close() })
	for user, password := range map[string]string{"root": rand.Text(), EtcdUser: EtcdPassword} {
		e.must(e.root.UserAdd(t.Context(), user, password))
		e.must(e.root.RoleAdd(t.Context(), user))
		e.must(e.root.UserGrantRole(t.Context(), user, user))
	}
	e.must(e.root.RoleGrantPermission(t.Context(), EtcdUser, "/napctl/", clientv3.GetPrefixRangeEnd("/napctl/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	e.must(e.root.AuthEnable(t.Context()))
	return e
}

// EndSessions voids EtcdUser's tokens, as some idle minutes do.
func (e *SecureEtcd) EndSessions() {
	e.t.Helper()
	e.must(e.root.UserChangePassword(e.t.Context(), EtcdUser, EtcdPassword))
}

func (e *SecureEtcd) must(_ any, err error) {
	e.t.Helper()
	must(e.t, err)
}

// issue writes a certificate and its key. With no signer it is an authority's.
func (e *SecureEtcd) issue(t testing.TB, file, name string, signer *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{file}}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), IsCA: signer == nil, BasicConstraintsValid: true,
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	path := filepath.Join(e.Dir, file)
	must(t, os.WriteFile(path+".pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	must(t, os.WriteFile(path+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	pair, err := tls.LoadX509KeyPair(path+".pem", path+".key")
	must(t, err)
	return pair
}
