// Package endpoint reads the attributes that say where a network device is and
// how long to wait for it, and gives each address one spelling, so that two
// nodes on one device are noticed however it was written.
package endpoint

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
)

const (
	defaultTimeout = 3 * time.Second
	maxHostLength  = 253
)

var (
	hostName = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]*\.)*[a-z0-9_][a-z0-9_-]*\.?$`)
	// The C resolver reads 10.1, 010.0.0.1 and 0x0a.0.0.1 as addresses, and not
	// the ones that they look like.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)\.?$`)

	// No message quotes the address, which may be a URL with a password in it.
	errShape = errors.New(`must be a host or host:port, such as "rack1.example.org", "192.0.2.9:1623" or "[2001:db8::9]:1623"`)
	errPort  = errors.New("must have a port from 1 to 65535, or none")
	errIPv4  = errors.New("is not an IP address: write four numbers from 0 to 255, with no leading zeros")
	errGroup = errors.New("must name one device, and not a wildcard, broadcast or multicast address")
)

// Endpoint is a host and a port. Equal endpoints compare equal.
type Endpoint struct {
	// Host is a canonical IP address without brackets, or a name in lower case.
	Host string
	Port uint16
}

// String returns host:port.
func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Address reads the "address" attribute. Its error is a *fleet.SettingError.
func Address(settings fleet.Settings, defaultPort uint16) (Endpoint, error) {
	e, err := parse(strings.TrimSpace(settings.Get("address").Text), defaultPort)
	if err != nil {
		return Endpoint{}, &fleet.SettingError{Attribute: "address", Problem: err.Error()}
	}
	return e, nil
}

// Timeout reads the "timeout" attribute. Its error is a *fleet.SettingError.
func Timeout(settings fleet.Settings) (time.Duration, error) {
	if !settings.Has("timeout") {
		return defaultTimeout, nil
	}
	timeout := settings.Get("timeout").Duration
	if timeout <= 0 {
		return 0, &fleet.SettingError{Attribute: "timeout", Problem: `must be longer than zero, such as "3s"`}
	}
	return timeout, nil
}

func parse(address string, port uint16) (Endpoint, error) {
	host := address
	if strings.HasPrefix(address, "[") && strings.HasSuffix(address, "]") {
		host = address[1 : len(address)-1]
	} else if h, portText, err := net.SplitHostPort(address); err == nil {
		if strings.Contains(portText, "/") {
			return Endpoint{}, errShape
		}
		n, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || n == 0 {
			return Endpoint{}, errPort
		}
		host, port = h, uint16(n)
	}

	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.Unmap()
		if ip.IsUnspecified() || ip.IsMulticast() || ip == netip.AddrFrom4([4]byte{255, 255, 255, 255}) {
			return Endpoint{}, errGroup
		}
		return Endpoint{ip.String(), port}, nil
	}
	host = strings.ToLower(host)
	switch {
	case strings.HasPrefix(address, "["), len(host) > maxHostLength, !hostName.MatchString(host):
		return Endpoint{}, errShape
	case endsInNumber.MatchString(host):
		return Endpoint{}, errIPv4
	}
	// A final dot stays: without it the search domains apply, and may lead elsewhere.
	return Endpoint{host, port}, nil
}

// Identity is String without the final dot of a rooted name, since both
// spellings nearly always mean one device.
func (e Endpoint) Identity() string {
	return Endpoint{strings.TrimSuffix(e.Host, "."), e.Port}.String()
}
