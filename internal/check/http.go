package check

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/napctl/napctl/fleet"
)

func fetch(ctx context.Context, dir string, c fleet.Check) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL.Reveal(), nil)
	if err != nil || request.URL.Hostname() == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return errors.New("the url is not a valid http or https URL; percent-encode any special characters in a password")
	}
	roots, err := loadRoots(dir, c.CAFile)
	if err != nil {
		return err
	}
	client := http.Client{
		// No proxy and no kept connection, so that the answer is the node's own, now.
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}},
		// The page that a redirect leads to says nothing about this node.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	// Ends a connection that is still being made, which outlives its request.
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the HTTP request failed: %w", reason(ctx, err))
	}
	defer response.Body.Close()

	switch got := response.StatusCode; {
	case c.Status != 0 && got != c.Status:
		return fmt.Errorf("the HTTP status is %d, not %d", got, c.Status)
	case c.Status == 0 && got/100 != 2:
		return fmt.Errorf("the HTTP status is %d, not 2xx", got)
	default:
		return nil
	}
}

// loadRoots returns nil, which stands for the system's roots, if file is empty.
func loadRoots(dir, file string) (*x509.CertPool, error) {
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
		return nil, fmt.Errorf("ca_file %s holds no PEM certificate", file)
	}
	return roots, nil
}
