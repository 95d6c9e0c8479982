package libvirt

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

const (
	defaultURI = "qemu:///system"
	// Enough for an SSH login, or for QEMU to start.
	defaultTimeout = 15 * time.Second
)

var (
	hostAttributes = []fleet.Attribute{
		{Name: "uri", Type: fleet.TypeText},
		{Name: "socket", Type: fleet.TypeText},
		{Name: "ssh_config", Type: fleet.TypeText},
		{Name: "timeout", Type: fleet.TypeDuration},
	}
	attributes = append([]fleet.Attribute{{Name: "domain", Type: fleet.TypeText, Required: true}}, hostAttributes...)
	// ssh hands the user to a shell in a ProxyCommand.
	plainUser = regexp.MustCompile(`^\w[\w.@-]*$`)
)

// host is a daemon and the way to it. Domains with equal hosts share a connection.
type host struct {
	// driver and path are "qemu" and "/system" in qemu:///system.
	driver, path string
	// socket is empty for the daemon's usual one.
	socket string
	// remote is zero for this machine, and has no port where ssh is to choose.
	remote                   providers.Endpoint
	user, keyFile, sshConfig string
	timeout                  time.Duration
}

// name is the URI as the daemon knows it.
func (h host) name() string { return h.driver + "://" + h.path }

// String spells each daemon in one way, whoever logs in to it.
func (h host) String() string {
	text := h.name()
	if h.remote.Host != "" {
		text = h.prefix() + strings.TrimSuffix(strings.TrimSuffix(h.remote.Identity(), ":0"), ":22") + h.path
	}
	return text + phrase.If(h.socket != "", "?socket="+h.socket)
}

// prefix is what comes before a remote host's name in String.
func (h host) prefix() string {
	return h.driver + "+ssh://" + phrase.If(h.path == "/session" && h.user != "", h.user+"@")
}

// hostIn returns the DeviceInfo.Host for an identity that ends in h.String(). There is none where ssh_config may
// make the name an alias, or where the name first shows in another part, as in "kvm1-web on qemu+ssh://kvm1/system".
func (h host) hostIn(identity string) string {
	name := h.remote.IdentityHost()
	before, _, _ := strings.Cut(identity, name)
	isInPlace := strings.HasSuffix(strings.TrimSuffix(before, "["), h.prefix())
	if !isInPlace || h.sshConfig != "" {
		return ""
	}
	return name
}

func (h host) account() string { return strings.TrimSpace(h.user + " " + h.String()) }

type target struct {
	host
	domain string
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	t, err := parseTarget(settings)
	if err != nil {
		return fleet.DeviceInfo{}, err
	}
	identity := t.domain + " on " + t.String()
	return fleet.DeviceInfo{
		Identity:   identity,
		Host:       t.hostIn(identity),
		Account:    t.account(),
		Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut},
		Idempotent: true,
	}, nil
}

func parseTarget(settings fleet.Settings) (target, error) {
	p := providers.SettingsParser{Settings: settings}
	h := parseHost(&p)
	domain := settings.Get("domain").Text
	if domain == "" || strings.ContainsAny(domain, "\x00\n/") {
		p.Reject("domain", "must be a name as `virsh list --all` shows it")
	}
	return target{h, domain}, p.Err()
}

func parseHost(p *providers.SettingsParser) host {
	uri := defaultURI
	if p.Has("uri") {
		uri = p.Get("uri").Text
	}
	h, err := parseURI(uri)
	if err != nil {
		p.Reject("uri", err.Error())
	}
	if socket := p.Get("socket").Text; p.Has("socket") {
		if h.socket != "" {
			p.Reject("socket", "must not be set in uri too")
		} else if !path.IsAbs(socket) {
			p.Reject("socket", "must be an absolute path")
		}
		h.socket = path.Clean(socket)
	}
	h.sshConfig, h.timeout = p.Get("ssh_config").Text, p.Duration("timeout", defaultTimeout)
	return h
}

// parseURI quotes nothing in its errors, since a URI may hold a password.
func parseURI(text string) (h host, _ error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Opaque != "" || u.Path == "" || u.Fragment != "" {
		return h, errors.New(`must be such as "qemu:///system" or "qemu+ssh://user@host/system"`)
	}
	driver, transport, _ := strings.Cut(u.Scheme, "+")
	h.driver, h.path, h.user = driver, path.Clean(u.Path), u.User.Username()
	if _, hasPassword := u.User.Password(); hasPassword {
		return h, errors.New("must not hold a password; ssh logs in with a key")
	}
	switch {
	case transport == "ssh":
		if h.remote, err = providers.ParseEndpoint(u.Host, 0); err != nil || u.User != nil && !plainUser.MatchString(h.user) {
			return h, errors.New(`must name a host after +ssh://, as in "qemu+ssh://user@host:22/system"`)
		}
	case transport != "" && transport != "unix", u.Host != "", u.User != nil:
		return h, errors.New(`must use ssh for another host, as in "qemu+ssh://host/system"; TLS and plain TCP are not supported`)
	}
	// A parameter that was passed over might have meant another daemon.
	query, err := url.ParseQuery(u.RawQuery)
	for name, values := range query {
		switch {
		case name == "socket" && len(values) == 1 && path.IsAbs(values[0]):
			h.socket = path.Clean(values[0])
		case name == "keyfile" && len(values) == 1 && transport == "ssh":
			h.keyFile = values[0]
		default:
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return h, errors.New("may have only the parameters socket (an absolute path) and, with ssh, keyfile; the rest belongs in ssh_config")
	}
	return h, nil
}
