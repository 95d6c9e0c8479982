package sim

import (
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// The values of fail that only a hypervisor block has.
const (
	failList    = "list"
	failStart   = "start"
	failMigrate = "migrate"
	failStop    = "stop"
	failQuota   = "quota"
)

// maxLoad keeps a year of CPU time within a time.Duration.
const maxLoad = 256_000

var hypervisorFailures = []string{failNothing, failCommands, failList, failStart, failMigrate, failStop, failQuota, failShutdown, failLogin}

func hypervisorKind() *fleet.ProviderKind {
	return &fleet.ProviderKind{
		Name: "sim",
		Attributes: []fleet.Attribute{
			{Name: "guests", Type: fleet.TypeTextList},
			{Name: "delay", Type: fleet.TypeDuration},
			{Name: "fail", Type: fleet.TypeText},
			{Name: "load", Type: fleet.TypeInt},
		},
		Describe: describeHypervisor,
	}
}

// describeHypervisor gives no Identity, since equal settings on two nodes are two hosts.
func describeHypervisor(settings fleet.Settings) (fleet.DeviceInfo, error) {
	p := providers.SettingsParser{Settings: settings}
	names := settings.Get("guests").TextList
	if slices.Contains(names, "") || len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		p.Reject("guests", "must be names, each given once")
	}
	if settings.Get("delay").Duration < 0 {
		p.Reject("delay", "must not be negative")
	}
	if load := settings.Get("load").Int; load < 0 || load > maxLoad {
		p.Reject("load", "must be from 0 to 256000, in thousandths of a CPU")
	}
	fail := settings.Get("fail").Text
	if fail != "" && !slices.Contains(hypervisorFailures, fail) {
		p.Reject("fail", `must be true, false, "list", "start", "migrate", "stop", "quota", "shutdown" or "login"`)
	}
	var info fleet.DeviceInfo
	if fail == failLogin {
		info.Account = "sim hypervisor"
	}
	return info, p.Err()
}

// injectedFailure returns the failure that the host's fail attribute asks of an action, if any.
func injectedFailure(host fleet.Device, action string) error {
	if fail := host.Settings.Get("fail").Text; fail == action || fail == failLogin || fail == failCommands && action != failList {
		return simulatedFailure(fail)
	}
	return nil
}
