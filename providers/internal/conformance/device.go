package conformance

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// NodeName returns the name that the suite gives to Targets[i].
func NodeName(i int) string { return "node" + strconv.Itoa(i) }

// Device builds a node's device as the configuration would, and fails the test
// if the settings do not fit the kind's schema or Describe rejects them.
func Device(t testing.TB, kind providers.Kind, node string, settings fleet.Settings) fleet.Device {
	t.Helper()
	for name := range settings {
		if !declares(kind, name) {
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

// WantOneSpelling checks that a device given by name has, once its Host is resolved, the Identity that it has by address.
func WantOneSpelling(t testing.TB, kind providers.Kind, settings func(host string) fleet.Settings) {
	t.Helper()
	const address = "192.0.2.9"
	named, numbered := Device(t, kind, "named", settings("Rack1.Example.ORG.")), Device(t, kind, "numbered", settings(address))
	if named.Host != "rack1.example.org" || numbered.Host != address || strings.Replace(named.Identity, named.Host, address, 1) != numbered.Identity {
		t.Errorf("%q has the host %q, and %q has %q", named.Identity, named.Host, numbered.Identity, numbered.Host)
	}
	if host := Device(t, kind, "v6", settings("[2001:DB8::9]")).Host; host != "2001:db8::9" {
		t.Errorf("an IPv6 address has the host %q", host)
	}
}

// Faults returns the attributes that Describe finds fault with, sorted.
func Faults(t testing.TB, kind providers.Kind, settings fleet.Settings) []string {
	t.Helper()
	_, err := kind.Describe(settings)
	if err == nil {
		return nil
	}
	errs := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		errs = joined.Unwrap()
	}
	var attributes []string
	for _, err := range errs {
		fault, ok := errors.AsType[*fleet.SettingError](err)
		if !ok || !declares(kind, fault.Attribute) {
			t.Fatalf("%q is not a SettingError for an attribute of %s", err, kind.Name)
		}
		attributes = append(attributes, fault.Attribute)
	}
	slices.Sort(attributes)
	return attributes
}

func declares(kind providers.Kind, name string) bool {
	return slices.ContainsFunc(kind.Attributes, func(a fleet.Attribute) bool { return a.Name == name })
}

// With returns a copy of base with changes made. A nil setting unsets its attribute.
func With(base, changes fleet.Settings) fleet.Settings {
	merged := fleet.Settings{}
	maps.Copy(merged, base)
	maps.Copy(merged, changes)
	maps.DeleteFunc(merged, func(_ string, setting *fleet.Setting) bool { return setting == nil })
	return merged
}

// Text makes a TypeText setting.
func Text(text string) *fleet.Setting { return &fleet.Setting{Text: text} }

// Int makes a TypeInt setting.
func Int(n int) *fleet.Setting { return &fleet.Setting{Int: n} }

// Bool makes a TypeBool setting.
func Bool(b bool) *fleet.Setting { return &fleet.Setting{Bool: b} }

// Duration makes a TypeDuration setting.
func Duration(d time.Duration) *fleet.Setting { return &fleet.Setting{Duration: d} }

// TextList makes a TypeTextList setting.
func TextList(texts ...string) *fleet.Setting { return &fleet.Setting{TextList: texts} }

// IntList makes a TypeIntList setting.
func IntList(ns ...int) *fleet.Setting { return &fleet.Setting{IntList: ns} }

// Secret makes a TypeSecret setting.
func Secret(text string) *fleet.Setting { return &fleet.Setting{Secret: fleet.NewSecret(text)} }
