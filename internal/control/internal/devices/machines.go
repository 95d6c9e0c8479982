package devices

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

// Machines says which machine each of some devices is, in the form of state.Record's field of that name.
type Machines string

// DeviceName is how Machines, and an adoption, name a device.
func DeviceName(device fleet.Device) string { return device.Kind + " " + device.Identity }

// ByDevice returns the machines by DeviceName.
func (m Machines) ByDevice() map[string]string {
	machines := map[string]string{}
	for line := range strings.Lines(string(m)) {
		device, machine, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		machines[device] = machine
	}
	return machines
}

// MachinesOf undoes ByDevice.
func MachinesOf(byDevice map[string]string) Machines {
	var lines []string
	for _, device := range slices.Sorted(maps.Keys(byDevice)) {
		lines = append(lines, device+"\t"+byDevice[device])
	}
	return Machines(strings.Join(lines, "\n"))
}

// Identify asks a node's blocks, but for the skipped ones, which machine they are. One that does not tell is left out.
func (p *Devices) Identify(ctx context.Context, node *fleet.Node, skipped Blocks) Machines {
	var machines map[string]string
	for i, device := range node.Devices {
		if skipped.has(i) || device.Identity == "" {
			continue
		}
		if machine, _ := p.provider(device.Kind).(providers.Identifier).Identify(trace.WithNode(ctx, node.Name), device); machine != "" {
			if machines == nil {
				machines = map[string]string{}
			}
			machines[DeviceName(device)] = strings.Join(strings.Fields(machine), " ")
		}
	}
	return MachinesOf(machines)
}
