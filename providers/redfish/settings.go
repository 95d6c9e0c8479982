package redfish

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
)

// Longer than other providers', since a BMC's web server is slow.
const defaultTimeout = 10 * time.Second

var attributes = slices.Concat([]fleet.Attribute{
	{Name: "address", Type: fleet.TypeText, Required: true},
	{Name: "username", Type: fleet.TypeSecret, Required: true},
	{Name: "password", Type: fleet.TypeSecret, Required: true},
	{Name: "system", Type: fleet.TypeText},
	{Name: "on_reset_type", Type: fleet.TypeText},
	{Name: "shutdown_reset_type", Type: fleet.TypeText},
	{Name: "timeout", Type: fleet.TypeDuration},
}, httpdevice.TrustAttributes)

// target is a system and the way to it.
type target struct {
	scheme             string
	endpoint           providers.Endpoint
	username, password fleet.Secret
	system             string
	trust              httpdevice.Trust
	// resetTypes has those that will do for each operation, the best first.
	resetTypes map[fleet.Operation][]string
	timeout    time.Duration
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	t, err := parseTarget(settings)
	if err != nil {
		return fleet.DeviceInfo{}, err
	}
	return fleet.DeviceInfo{
		Identity:   strings.TrimSuffix(t.endpoint.Identity()+"/"+t.system, "/"),
		Host:       t.endpoint.IdentityHost(),
		Account:    t.endpoint.Identity(),
		Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut},
		Idempotent: t.resetTypes[fleet.PowerOn][0] != pushButton,
	}, nil
}

func parseTarget(settings fleet.Settings) (target, error) {
	p := providers.SettingsParser{Settings: settings}
	t := target{
		username: settings.Get("username").Secret, password: settings.Get("password").Secret,
		system: settings.Get("system").Text, scheme: "https",
	}
	address := settings.Get("address").Text
	if scheme, rest, isURL := strings.Cut(address, "://"); isURL && httpdevice.DefaultPorts[scheme] != 0 {
		t.scheme, address = scheme, strings.TrimSuffix(rest, "/")
	}
	var err error
	if t.endpoint, err = providers.ParseEndpoint(address, httpdevice.DefaultPorts[t.scheme]); err != nil {
		p.Reject("address", err.Error())
	}
	t.trust = httpdevice.ParseTrust(&p)
	t.timeout = p.Duration("timeout", defaultTimeout)
	if strings.Contains(t.username.Reveal(), ":") {
		p.Reject("username", "must not hold a colon, which basic authentication cannot carry")
	}
	if settings.Has("system") && (t.system == "" || strings.Contains(t.system, "/")) {
		p.Reject("system", `must be the last part of the system's URL, such as "1" or "System.Embedded.1"`)
	}

	choose := func(attribute string, defaults []string, others ...string) []string {
		if !settings.Has(attribute) {
			return defaults
		}
		chosen, choices := settings.Get(attribute).Text, slices.Concat(defaults, others)
		if !slices.Contains(choices, chosen) {
			p.Reject(attribute, fmt.Sprintf(`must be one of "%s"`, strings.Join(choices, `", "`)))
		}
		return []string{chosen}
	}
	t.resetTypes = map[fleet.Operation][]string{
		fleet.PowerOn: choose("on_reset_type", []string{"On", "ForceOn"}, pushButton),
		// A short press asks the operating system to stop, and is all that some iLOs offer for that.
		fleet.Shutdown: choose("shutdown_reset_type", []string{"GracefulShutdown", pushButton}),
		fleet.Cut:      {"ForceOff"},
	}
	return t, p.Err()
}
