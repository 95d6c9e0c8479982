package providers

import (
	"errors"
	"strings"
	"testing"
)

func TestAddressHasOneSpelling(t *testing.T) {
	for address, want := range map[string]string{
		"192.0.2.9":             "192.0.2.9:623",
		"192.0.2.9:0623":        "192.0.2.9:623",
		"::ffff:192.0.2.9":      "192.0.2.9:623",
		"BMC-1.Example.ORG":     "bmc-1.example.org:623",
		"bmc-1.example.org.:99": "bmc-1.example.org:99",
		"node_1":                "node_1:623",
		"::1":                   "[::1]:623",
		"[::1]":                 "[::1]:623",
		"[::1]:623":             "[::1]:623",
		"[2001:DB8:0:0::09]:7":  "[2001:db8::9]:7",
		"2001:db8::1:623":       "[2001:db8::1:623]:623",
		"fe80::1%enP2s0":        "[fe80::1%enP2s0]:623",
	} {
		e, err := ParseEndpoint(address, 623)
		if err != nil || e.Identity() != want {
			t.Errorf("%q is %q, %v; want %q", address, e.Identity(), err, want)
		}
	}
}

func TestRootedNameIsLookedUpAsWritten(t *testing.T) {
	if e, _ := ParseEndpoint("bmc.", 623); e.String() != "bmc.:623" {
		t.Errorf("got %q", e)
	}
}

func TestBadAddressIsExplainedAndNotQuoted(t *testing.T) {
	for want, addresses := range map[error][]string{
		errShape: {"", ":623", "a b", "a..b", "[bmc]", "[::1", "udp://bmc", "ipmi://admin:hunter2@bmc", "192.0.2.0/24", strings.Repeat("a", 254)},
		errPort:  {"bmc:", "bmc:0", "bmc:65536", "bmc:-1", "admin:hunter2@bmc"},
		errIPv4:  {"192.0.2.010", "192.0.2.256", "10.1", "623", "0x7f000001"},
		errGroup: {"0.0.0.0", "[::]:623", "255.255.255.255", "224.0.0.1", "ff02::1"},
	} {
		for _, address := range addresses {
			_, err := ParseEndpoint(address, 623)
			if !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", address, err, want)
			}
		}
	}
}
