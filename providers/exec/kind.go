// Package exec is the provider that runs the user's own commands. Only their
// exit codes carry meaning: output is never parsed for a state.
package exec

import (
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/providers"
)

// Kind returns the exec provider.
func Kind() providers.Kind {
	return providers.Kind{
		ProviderKind: fleet.ProviderKind{
			Name: "exec",
			Attributes: []fleet.Attribute{
				{Name: "status", Type: fleet.TypeTextList},
				{Name: "off_codes", Type: fleet.TypeIntList},
				{Name: "on", Type: fleet.TypeTextList},
				{Name: "off", Type: fleet.TypeTextList},
				{Name: "cut", Type: fleet.TypeTextList},
				{Name: "env", Type: fleet.TypeSecretMap},
				{Name: "stdin", Type: fleet.TypeSecret},
				{Name: "timeout", Type: fleet.TypeDuration},
				{Name: "via", Type: fleet.TypeText},
				{Name: "via_address", Type: fleet.TypeText},
				{Name: "via_user", Type: fleet.TypeText},
				{Name: "ssh_config", Type: fleet.TypeText},
			},
			Describe: describe,
		},
		New: func(env providers.Env) providers.Provider { return provider{dir: env.Dir} },
		// Enough that the scripts of a whole dead row of racks time out together.
		Parallel: 1024,
		Poll:     250 * time.Millisecond,
	}
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	p := providers.SettingsParser{Settings: settings}
	for _, name := range []string{"status", "on", "off", "cut"} {
		switch args := settings.Get(name).TextList; {
		case !settings.Has(name):
		case len(args) == 0 || args[0] == "":
			p.Reject(name, `must begin with a program, as in ["./power", "`+name+`"]`)
		case slices.ContainsFunc(args, hasNUL):
			p.Reject(name, "must not hold a NUL character")
		}
	}
	switch codes := settings.Get("off_codes").IntList; {
	case !settings.Has("status"):
	case len(codes) == 0:
		p.Reject("off_codes", "must list the exit codes by which status says off, as in [3]: without it, a crash could pass for off")
	case slices.Contains(codes, 0):
		p.Reject("off_codes", "must not hold 0, by which status says on")
	case slices.Contains(codes, 126) || slices.Contains(codes, 127):
		p.Reject("off_codes", "must not hold 126 or 127, by which a shell says that it cannot run a program")
	case slices.Min(codes) < 0 || slices.Max(codes) > 255:
		p.Reject("off_codes", "must hold exit codes, from 1 to 255")
	}
	for name, value := range settings.Get("env").SecretMap {
		if name == "" || strings.Contains(name, "=") || hasNUL(name) || hasNUL(value.Reveal()) {
			p.Reject("env", `must have names that are not empty and hold no "=", and no NUL character anywhere`)
			break
		}
	}
	p.Duration("timeout", 0)

	info := fleet.DeviceInfo{SendOnly: !settings.Has("status")}
	every := []fleet.Operation{fleet.PowerOn, fleet.Shutdown, fleet.Cut}
	info.Operations = collect.Filter(every, func(op fleet.Operation) bool { return settings.Has(attributeOf[op]) })
	if info.SendOnly && len(info.Operations) == 0 {
		p.Reject("status", "must be set, or else on, off or cut")
	}
	describeVia(&p, &info)
	return info, p.Err()
}

func hasNUL(text string) bool { return strings.ContainsRune(text, 0) }
