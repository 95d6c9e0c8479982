package wol

import (
	"net"
	"net/netip"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

const (
	broadcast   = "255.255.255.255"
	defaultPort = 9
)

var attributes = []fleet.Attribute{
	{Name: "mac", Type: fleet.TypeText, Required: true},
	{Name: "address", Type: fleet.TypeText},
	{Name: "source", Type: fleet.TypeText},
}

type target struct {
	mac         net.HardwareAddr
	destination providers.Endpoint
	// source is zero where the routing table chooses.
	source netip.Addr
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	t, err := parseTarget(settings)
	if err != nil {
		return fleet.DeviceInfo{}, err
	}
	return fleet.DeviceInfo{Identity: t.mac.String(), Operations: []fleet.Operation{fleet.PowerOn}, SendOnly: true, Idempotent: true}, nil
}

func parseTarget(settings fleet.Settings) (target, error) {
	p := providers.SettingsParser{Settings: settings}
	t := target{mac: parseMAC(&p), destination: parseDestination(&p)}
	if p.Has("source") {
		t.source = parseSource(&p, t.destination)
	}
	return t, p.Err()
}

func parseMAC(p *providers.SettingsParser) net.HardwareAddr {
	mac, err := net.ParseMAC(strings.TrimSpace(p.Get("mac").Text))
	if err != nil || len(mac) != 6 {
		p.Reject("mac", `must be six bytes, such as "00:00:5e:00:53:01"`)
	} else if isGroup := mac[0]&1 != 0; isGroup || [6]byte(mac) == [6]byte{} {
		p.Reject("mac", "must belong to one network card, and not be zero, broadcast or multicast")
	}
	return mac
}

// parseDestination also takes the group addresses that no other provider may have.
func parseDestination(p *providers.SettingsParser) providers.Endpoint {
	if !p.Has("address") {
		return providers.Endpoint{Host: broadcast, Port: defaultPort}
	}
	text := strings.TrimSpace(p.Get("address").Text)
	to, _ := netip.ParseAddrPort(text)
	if ip, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		to = netip.AddrPortFrom(ip, defaultPort)
	}
	if ip := to.Addr().Unmap(); to.Port() != 0 && (ip.IsMulticast() || ip.String() == broadcast) {
		return providers.Endpoint{Host: ip.String(), Port: to.Port()}
	}
	destination, _ := p.Endpoint("address", defaultPort)
	return destination
}

func parseSource(p *providers.SettingsParser, destination providers.Endpoint) netip.Addr {
	source, err := netip.ParseAddr(strings.TrimSpace(p.Get("source").Text))
	source = source.Unmap()
	if err != nil || source.IsMulticast() {
		p.Reject("source", "must be the IP address of one of this machine's interfaces, with no port")
	} else if to, err := netip.ParseAddr(destination.Host); err == nil && to.Is4() != source.Is4() {
		p.Reject("source", "must be of the same IP version as address")
	}
	return source
}
