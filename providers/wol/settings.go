package wol

import (
	"errors"
	"net"
	"net/netip"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers/internal/endpoint"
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
	destination endpoint.Endpoint
	// source is zero where the routing table chooses.
	source netip.Addr
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	t, err := parseTarget(settings)
	if err != nil {
		return fleet.DeviceInfo{}, err
	}
	return fleet.DeviceInfo{Identity: t.mac.String(), Operations: []fleet.Operation{fleet.PowerOn}, SendOnly: true}, nil
}

func parseTarget(settings fleet.Settings) (t target, err error) {
	var macErr, addressErr, sourceErr error
	t.mac, macErr = parseMAC(settings.Get("mac").Text)
	t.destination, addressErr = parseDestination(settings)
	if settings.Has("source") {
		t.source, sourceErr = parseSource(settings.Get("source").Text, t.destination)
	}
	return t, errors.Join(macErr, addressErr, sourceErr)
}

func parseMAC(text string) (net.HardwareAddr, error) {
	mac, err := net.ParseMAC(strings.TrimSpace(text))
	if err != nil || len(mac) != 6 {
		return nil, &fleet.SettingError{Attribute: "mac", Problem: `must be six bytes, such as "00:00:5e:00:53:01"`}
	}
	if isGroup := mac[0]&1 != 0; isGroup || [6]byte(mac) == [6]byte{} {
		return nil, &fleet.SettingError{Attribute: "mac", Problem: "must belong to one network card, and not be zero, broadcast or multicast"}
	}
	return mac, nil
}

// parseDestination also takes the group addresses that no other provider may have.
func parseDestination(settings fleet.Settings) (endpoint.Endpoint, error) {
	if !settings.Has("address") {
		return endpoint.Endpoint{Host: broadcast, Port: defaultPort}, nil
	}
	text := strings.TrimSpace(settings.Get("address").Text)
	to, _ := netip.ParseAddrPort(text)
	if ip, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		to = netip.AddrPortFrom(ip, defaultPort)
	}
	if ip := to.Addr().Unmap(); to.Port() != 0 && (ip.IsMulticast() || ip.String() == broadcast) {
		return endpoint.Endpoint{Host: ip.String(), Port: to.Port()}, nil
	}
	return endpoint.Address(settings, defaultPort)
}

func parseSource(text string, destination endpoint.Endpoint) (netip.Addr, error) {
	source, err := netip.ParseAddr(strings.TrimSpace(text))
	if source = source.Unmap(); err != nil || source.IsMulticast() {
		return source, &fleet.SettingError{Attribute: "source", Problem: "must be the IP address of one of this machine's interfaces, with no port"}
	}
	if to, err := netip.ParseAddr(destination.Host); err == nil && to.Is4() != source.Is4() {
		return source, &fleet.SettingError{Attribute: "source", Problem: "must be of the same IP version as address"}
	}
	return source, nil
}
