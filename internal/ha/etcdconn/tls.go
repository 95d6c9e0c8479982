package etcdconn

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/napctl/napctl/internal/util/web"
)

// tlsConfig returns nil for endpoints that are not https.
func tlsConfig(dir string, o Options) (*tls.Config, error) {
	if len(o.Endpoints) == 0 || !strings.HasPrefix(o.Endpoints[0], "https://") {
		return nil, nil
	}
	inDir := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	roots, err := web.Roots(dir, o.CAFile)
	if err != nil {
		return nil, fmt.Errorf("in the state block: %w", err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	if o.CertFile != "" {
		pair, err := web.KeyPair(inDir(o.CertFile), inDir(o.KeyFile))
		if err != nil {
			return nil, fmt.Errorf("cannot use etcd's cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
