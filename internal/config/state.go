package config

import (
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Etcd is the state "etcd" block. Load fills in the defaults. It is not part of the Digest, since it may differ between
// the machines of one site. Its JSON form is part of the stored format.
type Etcd struct {
	// Endpoints are URLs, all of http or all of https.
	Endpoints []string `json:"endpoints"`
	// Prefix does not end in a slash.
	Prefix   string `json:"prefix"`
	Username string `json:"username,omitzero"`
	// Password is set even in a site WithoutSecrets, unless it could not be read.
	Password fleet.Secret `json:"-"`
	// A relative path starts at the configuration's directory.
	CAFile   string `json:"ca_file,omitzero"`
	CertFile string `json:"cert_file,omitzero"`
	KeyFile  string `json:"key_file,omitzero"`
	// TTL is a whole number of seconds: how long the run lock outlives its holder, and how long a call waits for etcd.
	TTL time.Duration `json:"ttl_nanoseconds"`
}

// IsSamePlace compares everything but the passwords. Either value may be nil.
func (e *Etcd) IsSamePlace(other *Etcd) bool {
	if e == nil || other == nil {
		return e == other
	}
	a, b := *e, *other
	a.Password, b.Password = fleet.Secret{}, fleet.Secret{}
	return reflect.DeepEqual(a, b)
}

// stateBlock has no digest function: see Etcd.
var stateBlock = blockType{names: []string{"state"}, decode: decodeState}

const (
	defaultEtcdPrefix = "/napctl"
	defaultEtcdTTL    = 5 * time.Second
)

var etcdSchema = decode.Schema{Attributes: []string{"endpoints", "prefix", "username", "password", "ca_file", "cert_file", "key_file", "ttl"}}

func decodeState(l *loader, blocks []*syntax.Block) {
	if len(blocks) == 0 {
		return
	}
	block := blocks[0]
	for _, other := range blocks[1:] {
		l.Report.Errorf(other.Pos, "Duplicate state", "There is already a state block at %s. Remove one.", block.Pos)
	}
	kind, ok := l.Label(block, "etcd")
	if ok && kind != "etcd" {
		l.ReportUnknown(block.Pos, "The state block", "kind", kind, []string{"etcd"})
	}
	if kind != "etcd" {
		return
	}
	body := l.Check(block, etcdSchema, "A state block")
	e := &Etcd{
		Prefix: prefixType.Or(body, "prefix", defaultEtcdPrefix),
		TTL:    ttlType.Or(body, "ttl", defaultEtcdTTL),
	}
	var given bool
	e.Endpoints, given = endpointsType.Required(body, "endpoints")
	decodeEtcdLogin(body, e)
	decodeEtcdTLS(body, e, given && strings.HasPrefix(e.Endpoints[0], "http://"))
	e.Endpoints = slices.Clone(e.Endpoints) // Decoded constants are shared.
	for i, endpoint := range e.Endpoints {
		if isBare := !strings.Contains(endpoint, "://"); isBare && e.CAFile+e.CertFile != "" {
			e.Endpoints[i] = "https://" + endpoint
		} else if isBare {
			e.Endpoints[i] = "http://" + endpoint
		}
	}
	if l.Source.WithoutSecrets && e.Username != "" {
		e.Password = etcdPasswordIfReadable(l)
	}
	l.site.Etcd = e
}

func decodeEtcdLogin(body decode.Body, e *Etcd) {
	var username, password decode.Status
	e.Username, username = decode.Label.Get(body, "username")
	e.Password, password = decode.Secret.Get(body, "password")
	// A null password may only be unavailable to this user, which matters only once the state is opened.
	if username == decode.Set && body.Attribute("password") == nil && !body.Misspells("password") ||
		password == decode.Set && body.Attribute("username") == nil && !body.Misspells("username") {
		body.Report.Errorf(body.Pos, "Incomplete login", "username and password go together. Set both, or neither.")
	}
}

func decodeEtcdTLS(body decode.Body, e *Etcd, plain bool) {
	var ca, cert, key decode.Status
	e.CAFile, ca = decode.Path.Get(body, "ca_file")
	e.CertFile, cert = decode.Path.Get(body, "cert_file")
	e.KeyFile, key = decode.Path.Get(body, "key_file")
	switch {
	case cert == decode.Set && key == decode.Unset && !body.Misspells("key_file") || key == decode.Set && cert == decode.Unset && !body.Misspells("cert_file"):
		body.Report.Errorf(body.Pos, "Incomplete certificate", "cert_file and key_file go together. Set both, or neither.")
	case plain && (ca == decode.Set || cert == decode.Set):
		body.Report.Errorf(body.Attribute("endpoints").Pos, "Invalid endpoints", "Certificates have no effect on http:// endpoints. Write https://, or remove the files.")
	}
}

// etcdPasswordIfReadable reads the one secret that is needed to open the state. It uses a second loader,
// so that no other secret reaches a site that is loaded without secrets.
func etcdPasswordIfReadable(l *loader) fleet.Secret {
	source := l.Source
	source.WithoutSecrets = false
	second := newLoader(source, l.blockNames)
	for _, block := range syntax.BlocksOf(second.blocks, "state") {
		password, status := decode.Secret.Get(second.Check(block, etcdSchema, ""), "password")
		if status == decode.Set && password.Err() == nil {
			return password
		}
	}
	return fleet.Secret{}
}

var endpointsType = decode.NewType(func(v cty.Value, at *decode.Evaluation) []string {
	endpoints, _ := decode.AsTexts(v)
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
		at.Must(`list one or more addresses with a port and no path or login, such as ["etcd1:2379"] or ["https://etcd1:2379"]`)
	} else if len(slices.Compact(schemes)) > 1 {
		at.Must("be all https://, all http:// or all without a scheme")
	}
	return endpoints
})

var prefixType = decode.Checked(`be the start of a key, such as "/napctl"`, func(v cty.Value, _ *decode.Evaluation) (string, bool) {
	prefix, _ := decode.AsText(v)
	prefix = strings.TrimRight(prefix, "/")
	return prefix, decode.IsPrintable(prefix)
})

var ttlType = decode.DurationThat(`be a whole number of seconds from "1s" to "1h"`, func(d time.Duration) bool {
	return time.Second <= d && d <= time.Hour && d%time.Second == 0
})
