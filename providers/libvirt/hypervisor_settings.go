package libvirt

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

func hypervisorKind() *fleet.ProviderKind {
	return &fleet.ProviderKind{
		Name: "libvirt",
		Attributes: slices.Concat(hostAttributes, []fleet.Attribute{
			{Name: "peer_uri", Type: fleet.TypeText},
			{Name: "migrate_uri", Type: fleet.TypeText},
		}),
		Describe: func(settings fleet.Settings) (fleet.DeviceInfo, error) {
			h, err := parseHypervisor(settings)
			if err != nil {
				return fleet.DeviceInfo{}, err
			}
			return fleet.DeviceInfo{Identity: h.String(), Host: h.hostIn(h.String()), Account: h.account(), NeedsDefinition: true}, nil
		},
	}
}

// hypervisor is a host, and the ways by which guests migrate to it. Either may be empty.
type hypervisor struct {
	host
	peerURI, migrateURI string
	// oneListener says that migrateURI names a socket or a port, which two arrivals cannot share.
	oneListener bool
}

func parseHypervisor(settings fleet.Settings) (hypervisor, error) {
	p := providers.SettingsParser{Settings: settings}
	h := hypervisor{host: parseHost(&p), peerURI: settings.Get("peer_uri").Text, migrateURI: settings.Get("migrate_uri").Text}
	if settings.Has("peer_uri") {
		if u, err := url.Parse(h.peerURI); err != nil || u.Scheme == "" || u.Path == "" || u.Host == "" && !u.Query().Has("socket") {
			p.Reject("peer_uri", `must name a host or a socket, as in "qemu+ssh://root@host/system" or "qemu+tls://host/system"`)
		} else if _, hasPassword := u.User.Password(); hasPassword {
			p.Reject("peer_uri", "must not hold a password")
		}
	}
	if settings.Has("migrate_uri") {
		if u, err := url.Parse(h.migrateURI); err != nil || !isChannel(u) {
			p.Reject("migrate_uri", `must be such as "tcp://host", "tcp://host:port", "rdma://host" or "unix:///path"`)
		} else {
			h.oneListener = u.Scheme == "unix" || u.Port() != ""
		}
	}
	return h, p.Err()
}

func isChannel(u *url.URL) bool {
	if u.Scheme == "unix" {
		return u.Host == "" && u.User == nil && path.IsAbs(u.Path)
	}
	return (u.Scheme == "tcp" || u.Scheme == "rdma") && u.Hostname() != "" && u.User == nil
}

// uriFrom returns the URI by which the source's daemon reaches this daemon. It
// leaves out keyfile, which is a path on napctl's machine.
func (h hypervisor) uriFrom(source host) (string, error) {
	if h.peerURI != "" {
		return h.peerURI, nil
	}
	u, query := url.URL{Path: h.path}, url.Values{}
	socket := h.socket
	switch {
	case h.remote.Host != "":
		u.Scheme, u.Host = h.driver+"+ssh", strings.TrimSuffix(h.remote.Identity(), ":0")
		if h.user != "" {
			u.User = url.User(h.user)
		}
		// A daemon has nobody to answer a prompt.
		query.Set("no_tty", "1")
	case source.remote.Host != "":
		return "", errors.New("the destination's uri is local, so another host would take it for its own daemon; set peer_uri in its hypervisor block")
	default:
		u.Scheme, socket = h.driver+"+unix", cmp.Or(socket, h.usualSocket())
	}
	if socket != "" {
		query.Set("socket", socket)
	}
	// libvirt does not read a plus as a space.
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String(), nil
}
