// Package testkit has the helpers that the tests of the built-in providers share. Only tests import it.
package testkit

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/providertest"
)

// WantOneSpelling checks that a device given by name has, once its Host is resolved, the Identity that it has by address.
func WantOneSpelling(t testing.TB, kind providers.Kind, settings func(host string) fleet.Settings) {
	t.Helper()
	const address = "192.0.2.9"
	named, numbered := providertest.Device(t, kind, "named", settings("Rack1.Example.ORG.")), providertest.Device(t, kind, "numbered", settings(address))
	if named.Host != "rack1.example.org" || numbered.Host != address || strings.Replace(named.Identity, named.Host, address, 1) != numbered.Identity {
		t.Errorf("%q has the host %q, and %q has %q", named.Identity, named.Host, numbered.Identity, numbered.Host)
	}
	if host := providertest.Device(t, kind, "v6", settings("[2001:DB8::9]")).Host; host != "2001:db8::9" {
		t.Errorf("an IPv6 address has the host %q", host)
	}
}

// InvalidAttributes returns the attributes that Describe rejects, sorted.
func InvalidAttributes(t testing.TB, kind providers.Kind, settings fleet.Settings) []string {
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
		invalid, ok := errors.AsType[*fleet.SettingError](err)
		if !ok || !slices.ContainsFunc(kind.Attributes, func(a fleet.Attribute) bool { return a.Name == invalid.Attribute }) {
			t.Fatalf("%q is not a SettingError for an attribute of %s", err, kind.Name)
		}
		attributes = append(attributes, invalid.Attribute)
	}
	slices.Sort(attributes)
	return attributes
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
