package redfish

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers/internal/endpoint"
	"github.com/napctl/napctl/providers/internal/setting"
)

const (
	defaultPort = 443
	// Longer than other providers', since a BMC's web server is slow.
	defaultTimeout = 10 * time.Second
)

var attributes = []fleet.Attribute{
	{Name: "address", Type: fleet.TypeText, Required: true},
	{Name: "username", Type: fleet.TypeSecret, Required: true},
	{Name: "password", Type: fleet.TypeSecret, Required: true},
	{Name: "system", Type: fleet.TypeText},
	{Name: "ca_file", Type: fleet.TypeText},
	{Name: "pin_sha256", Type: fleet.TypeText},
	{Name: "insecure_skip_verify", Type: fleet.TypeBool},
	{Name: "on_reset_type", Type: fleet.TypeText},
	{Name: "shutdown_reset_type", Type: fleet.TypeText},
	{Name: "timeout", Type: fleet.TypeDuration},
}

// target is a system and the way to it.
type target struct {
	endpoint           endpoint.Endpoint
	username, password fleet.Secret
	system             string
	caFile             string
	pin                []byte
	insecure           bool
	resetTypes         map[fleet.Operation]string
	timeout            time.Duration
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
	}, nil
}

func parseTarget(settings fleet.Settings) (target, error) {
	p := setting.Parser{Settings: settings}
	t := target{
		username: settings.Get("username").Secret, password: settings.Get("password").Secret,
		system: settings.Get("system").Text, caFile: settings.Get("ca_file").Text,
		insecure: settings.Get("insecure_skip_verify").Bool,
	}
	t.endpoint, _ = p.Endpoint("address", defaultPort)
	t.timeout = p.Duration("timeout", defaultTimeout)
	if strings.Contains(t.username.Reveal(), ":") {
		p.Fault("username", "must not hold a colon, which basic authentication cannot carry")
	}
	if settings.Has("system") && (t.system == "" || strings.Contains(t.system, "/")) {
		p.Fault("system", `must be the last part of the system's URL, such as "1" or "System.Embedded.1"`)
	}
	if settings.Has("ca_file") && t.caFile == "" {
		p.Fault("ca_file", "must name a file")
	}
	if settings.Has("pin_sha256") {
		var err error
		if t.pin, err = hex.DecodeString(strings.ReplaceAll(settings.Get("pin_sha256").Text, ":", "")); err != nil || len(t.pin) != sha256.Size {
			p.Fault("pin_sha256", "must be the certificate's SHA-256 fingerprint: 64 hexadecimal digits, with or without colons")
		}
	}
	if t.insecure && (settings.Has("ca_file") || settings.Has("pin_sha256")) {
		p.Fault("insecure_skip_verify", "must not be true together with ca_file or pin_sha256")
	}

	// The first of the choices is the default.
	choose := func(attribute string, choices ...string) string {
		if !settings.Has(attribute) {
			return choices[0]
		}
		chosen := settings.Get(attribute).Text
		if !slices.Contains(choices, chosen) {
			p.Fault(attribute, fmt.Sprintf(`must be one of "%s"`, strings.Join(choices, `", "`)))
		}
		return chosen
	}
	t.resetTypes = map[fleet.Operation]string{
		fleet.PowerOn:  choose("on_reset_type", "On", "ForceOn", pushButton),
		fleet.Shutdown: choose("shutdown_reset_type", "GracefulShutdown", pushButton),
		fleet.Cut:      "ForceOff",
	}
	return t, p.Err()
}
