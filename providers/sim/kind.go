// Package sim is the provider of simulated devices, for trying napctl and for
// rehearsing failures. Their state lasts between runs, and moves with the wall
// clock whether or not napctl is running.
package sim

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// The values of the fail attribute. HCL turns a boolean into the first two.
const (
	failNothing  = "false"
	failCommands = "true"
	failOn       = "on"
	failOff      = "off"
	failStatus   = "status"
	failHang     = "hang"
	failShutdown = "shutdown"
	failLogin    = "login"
)

var (
	failures   = []string{failNothing, failCommands, failOn, failOff, failStatus, failHang, failShutdown, failLogin}
	operations = []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut}
)

// Kind returns the sim provider, which needs Env.Notes.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{
			Name: "sim",
			Attributes: []fleet.Attribute{
				{Name: "initial", Type: fleet.TypeText},
				{Name: "delay", Type: fleet.TypeDuration},
				{Name: "fail", Type: fleet.TypeText},
				{Name: "watts", Type: fleet.TypeInt},
			},
			Describe:   describe,
			Hypervisor: hypervisorKind(), ImpliesHypervisor: true,
		},
		New: func(env providers.Env) providers.Provider { return provider{notes: env.Notes} },
		// Many at a time, because the store makes one transaction of calls that overlap.
		Parallel: 4096,
		Poll:     20 * time.Millisecond,
	}
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	p := providers.SettingsParser{Settings: settings}
	if initial := settings.Get("initial").Text; settings.Has("initial") && initial != "on" && initial != "off" {
		p.Reject("initial", `must be "on" or "off"`)
	}
	if settings.Get("delay").Duration < 0 {
		p.Reject("delay", "must not be negative")
	}
	if watts := settings.Get("watts").Int; watts < 0 || watts > 1e6 {
		p.Reject("watts", "must be from 0 to 1000000")
	}
	fail := settings.Get("fail").Text
	if fail != "" && !slices.Contains(failures, fail) {
		p.Reject("fail", `must be true, false, "on", "off", "status", "hang", "shutdown" or "login"`)
	}
	info := fleet.DeviceInfo{Operations: operations}
	if fail == failLogin {
		// Only these share an account, so that its refusal spares the other nodes.
		info.Account = "sim"
	}
	return info, p.Err()
}
