package etcdconn

import (
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/napctl/napctl/internal/util/textfile"
	"github.com/napctl/napctl/internal/util/web"
)

// tlsConfig returns nil for endpoints that are not https.
func tlsConfig(dir string, o Options) (*tls.Config, error) {
	if len(o.Endpoints) == 0 || !strings.HasPrefix(o.Endpoints[0], "https://") {
		return nil, nil
	}
	roots, err := web.Roots(dir, o.CAFile)
	if err != nil {
		return nil, fmt.Errorf("in the state block: %w", err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	if o.CertFile != "" {
		pair, err := web.KeyPair(textfile.InDir(dir, o.CertFile), textfile.InDir(dir, o.KeyFile))
		if err != nil {
			return nil, fmt.Errorf("cannot use etcd's cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
