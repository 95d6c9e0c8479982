package devices

import (
	"cmp"
	"context"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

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
