package importer

import (
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// bmc is a node's BMC, and the place that gives it. The user and the password may be empty.
type bmc struct {
	at                      Place
	address, user, password string
	// hidesUser makes the user a variable too. A user's name may give a password away, as with a BMC that comes with ADMIN for both.
	hidesUser bool
}

// bmcBlock returns the power block of a BMC. A variable stands for the password, and for a user that is missing or hidden.
func (s *site) bmcBlock(kind string, b bmc) *power {
	p := &power{kind: kind}
	p.set("address", text(b.address))
	if b.user != "" && !b.hidesUser {
		p.set("username", literal(b.user))
	} else {
		p.set("username", code(s.secret(b.at, "bmc_user", b.user)))
	}
	p.set("password", code(s.secret(b.at, "bmc_password", b.password)))
	return p
}

var (
	domainName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)
	onlyDigits = regexp.MustCompile(`^[\d.]+$`)
)

// hostAndPort splits an address, and reports whether it is one. The host is spelled in one way, so that it can be compared.
func hostAndPort(address string) (host, port string, isValid bool) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), ""
	} else if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", "", false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String(), port, !ip.IsUnspecified()
	}
	return strings.ToLower(strings.TrimSuffix(host, ".")), port, domainName.MatchString(host) && !onlyDigits.MatchString(host)
}
