package decode

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Etcd is config.Etcd.
type Etcd struct {
	Endpoints                 []string
	Prefix, Username          string
	Password                  fleet.Secret
	CAFile, CertFile, KeyFile string
	TTL                       time.Duration
}

const (
	defaultEtcdPrefix = "/napctl"
	defaultEtcdTTL    = 5 * time.Second
)

var (
	etcdSchema    = schema{attributes: []string{"endpoints", "prefix", "username", "password", "ca_file", "cert_file", "key_file", "ttl"}}
	endpointsType = &valueType[[]string]{decode: decodeEndpoints}
	prefixType    = &valueType[string]{decode: decodeKeyPrefix}
	ttlType       = &valueType[time.Duration]{decode: decodeTTL}
)

// decodeState returns nil for the embedded store.
func (l *loader) decodeState(blocks []*syntax.Block, in Input) *Etcd {
	if len(blocks) == 0 {
		return nil
	}
	block := blocks[0]
	for _, other := range blocks[1:] {
		l.report.Errorf(other.Pos, "Duplicate state", "There is already a state block at %s. Remove one.", block.Pos)
	}
	kind, ok := l.label(block, "etcd")
	if ok && kind != "etcd" {
		l.reportUnknown(block.Pos, "The state block", "kind", kind, []string{"etcd"})
	}
	if kind != "etcd" {
		return nil
	}
	c := l.contents(block.Body, etcdSchema, "A state block")
	e := &Etcd{
		Prefix: constantOr(l, c.attribute("prefix"), prefixType, defaultEtcdPrefix),
		TTL:    constantOr(l, c.attribute("ttl"), ttlType, defaultEtcdTTL),
	}
	var given bool
	e.Endpoints, given = requiredValue(l, block, c, "endpoints", endpointsType)
	l.decodeEtcdLogin(block, c, e)
	l.decodeEtcdTLS(block, c, e, given && strings.HasPrefix(e.Endpoints[0], "http://"))
	e.Endpoints = slices.Clone(e.Endpoints) // Decoded constants are shared.
	for i, endpoint := range e.Endpoints {
		if isBare := !strings.Contains(endpoint, "://"); isBare && e.CAFile+e.CertFile != "" {
			e.Endpoints[i] = "https://" + endpoint
		} else if isBare {
			e.Endpoints[i] = "http://" + endpoint
		}
	}
	if in.WithoutSecrets && e.Username != "" {
		e.Password = etcdPasswordIfAtHand(in)
	}
	return e
}

func (l *loader) decodeEtcdLogin(block *syntax.Block, c contents, e *Etcd) {
	var username, password status
	e.Username, username = constant(l, c.attribute("username"), labelType)
	e.Password, password = constant(l, c.attribute("password"), secretType)
	// A password that is null may be one that this user lacks, which matters only once the state is opened.
	if username == set && c.attribute("password") == nil && !c.meant("password") ||
		password == set && c.attribute("username") == nil && !c.meant("username") {
		l.report.Errorf(block.Pos, "Incomplete login", "username and password go together. Set both, or neither.")
	}
}

func (l *loader) decodeEtcdTLS(block *syntax.Block, c contents, e *Etcd, plain bool) {
	var ca, cert, key status
	e.CAFile, ca = constant(l, c.attribute("ca_file"), pathType)
	e.CertFile, cert = constant(l, c.attribute("cert_file"), pathType)
	e.KeyFile, key = constant(l, c.attribute("key_file"), pathType)
	switch {
	case cert == set && key == unset && !c.meant("key_file") || key == set && cert == unset && !c.meant("cert_file"):
		l.report.Errorf(block.Pos, "Incomplete certificate", "cert_file and key_file go together. Set both, or neither.")
	case plain && (ca == set || cert == set):
		l.report.Errorf(c.attribute("endpoints").Pos, "Invalid endpoints", "Certificates have no effect on http:// endpoints. Write https://, or remove the files.")
	}
}

// etcdPasswordIfAtHand reads the one secret that the state cannot be opened
// without. It has a loader of its own, so that no other secret reaches the site.
func etcdPasswordIfAtHand(in Input) fleet.Secret {
	in.WithoutSecrets = false
	l, blocks := begin(in)
	for _, block := range blocks["state"] {
		if password, state := constant(l, l.contents(block.Body, etcdSchema, "").attribute("password"), secretType); state == set && password.Err() == nil {
			return password
		}
	}
	return fleet.Secret{}
}

func decodeEndpoints(v cty.Value, at *site) []string {
	endpoints, _ := asTexts(v)
	var schemes []string
	for i, endpoint := range endpoints {
		endpoints[i] = strings.TrimSuffix(endpoint, "/")
		scheme, address, hasScheme := strings.Cut(endpoints[i], "://")
		if !hasScheme {
			scheme, address = "", endpoints[i]
		}
		u, err := url.Parse("//" + address)
		if err == nil && (!hasScheme || scheme == "http" || scheme == "https") && u.Hostname() != "" && u.Port() != "" && address == u.Host {
			schemes = append(schemes, scheme)
		}
	}
	if len(endpoints) == 0 || len(schemes) < len(endpoints) {
		at.must(`list one or more addresses with a port and no path or login, such as ["etcd1:2379"] or ["https://etcd1:2379"]`)
	} else if len(slices.Compact(schemes)) > 1 {
		at.must("be all https://, all http:// or all without a scheme")
	}
	return endpoints
}

func decodeKeyPrefix(v cty.Value, at *site) string {
	prefix, _ := asText(v)
	prefix = strings.TrimRight(prefix, "/")
	if !printable(prefix) {
		at.must(`be the start of a key, such as "/napctl"`)
	}
	return prefix
}

func decodeTTL(v cty.Value, at *site) time.Duration {
	d := decodeDuration(v, at)
	if (d < time.Second || d > time.Hour || d%time.Second != 0) && !at.failed {
		at.must(`be a whole number of seconds from "1s" to "1h"`)
	}
	return d
}
