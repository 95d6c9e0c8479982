package providertest

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// NodeName returns the name of the node that the suite makes for Targets[i].
func NodeName(i int) string { return "node" + strconv.Itoa(i) }

// Device builds a node's device as the configuration would, and fails the test
// if the settings do not fit the kind's schema or Describe rejects them.
func Device(t testing.TB, kind providers.Kind, node string, settings fleet.Settings) fleet.Device {
	t.Helper()
	for name := range settings {
		if !slices.ContainsFunc(kind.Attributes, func(a fleet.Attribute) bool { return a.Name == name }) {
			t.Fatalf("%s has no attribute %q", kind.Name, name)
		}
	}
	for _, attribute := range kind.Attributes {
		if attribute.Required && !settings.Has(attribute.Name) {
			t.Fatalf("%s requires the attribute %q", kind.Name, attribute.Name)
		}
	}
	info, err := kind.Describe(settings)
	if err != nil {
		t.Fatalf("describing %s: %v", node, err)
	}
	if !strings.Contains(info.Identity, info.Host) || strings.ContainsAny(info.Host, "[]") {
		t.Fatalf("the host %q is not as the identity %q spells it", info.Host, info.Identity)
	}
	return fleet.Device{Node: node, Kind: kind.Name, Settings: settings, DeviceInfo: info}
}
