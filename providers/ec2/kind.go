// Package ec2 is the provider that starts and stops Amazon EC2 instances.
// Calls that arrive together share requests, because EC2 limits their rate.
package ec2

import (
	"fmt"
	"net/url"
	"regexp"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

const defaultTimeout = 30 * time.Second

var (
	// In a filter, anything looser could be a wildcard.
	instanceIDPattern = regexp.MustCompile(`^i-[0-9a-f]+$`)
	regionPattern     = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	zonePattern       = regexp.MustCompile(`-[0-9]+[a-z]$`)
	rolePattern       = regexp.MustCompile(`^arn:aws[a-z-]*:iam::[0-9]{12}:role/[!-~]+$`)

	operations = []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut}
)

// Kind returns the ec2 provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{
			Name: "ec2", IsVirtual: true,
			Attributes: []fleet.Attribute{
				{Name: "instance_id", Type: fleet.TypeText, Required: true},
				{Name: "region", Type: fleet.TypeText},
				{Name: "profile", Type: fleet.TypeText},
				{Name: "role_arn", Type: fleet.TypeText},
				{Name: "endpoint", Type: fleet.TypeText},
				{Name: "hibernate", Type: fleet.TypeBool},
				{Name: "timeout", Type: fleet.TypeDuration},
			},
			Describe:     describe,
			DiscoveredBy: "instance_id",
			ExampleID:    "i-0123456789abcdef0",
		},
		New: func(providers.Env) providers.Provider {
			return &provider{clients: map[account]*client{}, starts: startWatch{starts: map[string]*acceptedStart{}}}
		},
		// High, because calls only wait for a shared request, and a call that was held back would miss that request.
		Parallel: 16384,
		Poll:     time.Second,
	}
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	p := providers.SettingsParser{Settings: settings}
	id, account := settings.Get("instance_id").Text, accountOf(settings)
	if !instanceIDPattern.MatchString(id) {
		p.Reject("instance_id", `must be "i-" and hexadecimal digits in lower case, as in "i-0123456789abcdef0"`)
	}
	if region := account.region; region != "" && (!regionPattern.MatchString(region) || zonePattern.MatchString(region)) {
		p.Reject("region", `must name a region and not a zone, as in "eu-west-1"`)
	}
	// Treating an empty role_arn as unset would reach another account's instances.
	if settings.Has("role_arn") && !rolePattern.MatchString(account.role) {
		p.Reject("role_arn", `must be the ARN of a role, as in "arn:aws:iam::123456789012:role/napctl"`)
	}
	if account.endpoint != "" && !isPlainURL(account.endpoint) {
		p.Reject("endpoint", "must be an http or https URL, with no password or query")
	}
	p.Duration("timeout", 0)
	if err := p.Err(); err != nil {
		return fleet.DeviceInfo{}, err
	}
	return fleet.DeviceInfo{
		// Without the region, which one node may spell out and another leave to its profile.
		Identity:   "EC2 instance " + id,
		Account:    account.String(),
		Operations: operations,
		Idempotent: true,
	}, nil
}

func isPlainURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

// account is what instances must have in common to share a request. An empty
// field is left to the SDK.
type account struct {
	profile, role, region, endpoint string
}

func (a account) String() string {
	return fmt.Sprintf("EC2 profile %q in region %q at endpoint %q", a.profile, a.region, a.endpoint) + phrase.If(a.role != "", " as "+a.role)
}

func accountOf(settings fleet.Settings) account {
	return account{
		profile:  settings.Get("profile").Text,
		role:     settings.Get("role_arn").Text,
		region:   settings.Get("region").Text,
		endpoint: settings.Get("endpoint").Text,
	}
}
