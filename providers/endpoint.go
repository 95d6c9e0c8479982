package providers

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const maxHostLength = 253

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

// Endpoint is the address of a network device in canonical form. Different spellings of one address compare equal,
// so that napctl notices two nodes on one device.
type Endpoint struct {
	// Host is a canonical IP address without brackets, or a name in lower case.
	Host string
	Port uint16
}

// String returns host:port.
func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// ParseEndpoint reads a host or host:port, with port as the default. The text of its error suits [SettingsParser.Reject].
func ParseEndpoint(address string, port uint16) (Endpoint, error) {
	address = strings.TrimSpace(address)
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

// Identity returns host:port for a DeviceInfo's Identity. It leaves out the final dot of a fully qualified name,
// since both spellings nearly always mean one device.
func (e Endpoint) Identity() string {
	return Endpoint{e.IdentityHost(), e.Port}.String()
}

// IdentityHost returns the host as Identity spells it, for a DeviceInfo's Host.
func (e Endpoint) IdentityHost() string { return strings.TrimSuffix(e.Host, ".") }
