package devices

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

// sensorSearch bounds the time that a device is given to look through its sensors.
const sensorSearch = time.Minute

// Inspect asks one block's device about itself. It changes nothing.
func (p *Devices) Inspect(ctx context.Context, device fleet.Device) (providers.Inspection, error) {
	found, err := p.provider(device.Kind).(providers.Inspector).Inspect(trace.WithNode(ctx, device.Node), device)
	// Somebody may have named a device after its password.
	for i := range found.Facts {
		found.Facts[i].Value = process.Redact(found.Facts[i].Value)
	}
	return found, err
}

// DescribeSensors says what one block's sensors read, and which they are.
func (p *Devices) DescribeSensors(ctx context.Context, device fleet.Device) []providers.Fact {
	m, err := p.measureBlock(ctx, device)
	for began := time.Now(); m.Searching && err == nil && time.Since(began) < sensorSearch; {
		m, err = p.measureBlock(ctx, device)
	}
	var found providers.Inspection
	if m.Draw != nil {
		found.Add("watts", fmt.Sprintf("%g W%s", m.Draw.Watts(), from(m.DrawSensor)))
	}
	if m.InletCelsius != nil {
		found.Add("inlet", fmt.Sprintf("%g °C%s", *m.InletCelsius, from(m.InletSensor)))
	}
	switch {
	case err != nil:
		found.Add("sensors", "cannot be read: "+err.Error())
	case m.Searching:
		found.Add("sensors", "the search for them is not finished, and goes on the next time")
	case found.Facts == nil:
		found.Add("sensors", "none gives the watts or the inlet temperature")
	}
	return found.Facts
}

func from(sensor string) string {
	if sensor == "" {
		return ""
	}
	return ", from " + process.Redact(sensor)
}

// Measure reads a node's sensors. Its draw is that of all its feeds, or else unknown.
func (p *Devices) Measure(ctx context.Context, node *fleet.Node, barred Lockout) (measured providers.Measurement) {
	for _, feeds := range waysOf(node, func(block int) bool { return !barred.Blocks.has(block) }) {
		total, isWhole := fleet.Milliwatts(0), true
		for _, blocks := range feeds {
			m, _ := p.measureBlock(ctx, node.Devices[blocks[0]]) // The power has been read, and a sensor is no more than a courtesy.
			measured.InletCelsius = cmp.Or(measured.InletCelsius, m.InletCelsius)
			if m.Draw == nil {
				isWhole = false
			} else {
				total += *m.Draw
			}
		}
		if isWhole && measured.Draw == nil {
			measured.Draw = &total
		}
	}
	return measured
}

func (p *Devices) measureBlock(ctx context.Context, device fleet.Device) (providers.Measurement, error) {
	ctx = trace.WithNode(ctx, device.Node)
	m, err := p.provider(device.Kind).(providers.Meter).Measure(ctx, device)
	if err != nil {
		trace.Printf(ctx, "device", "%s sensors -> %v", device.Kind, err)
	}
	return m, err
}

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
