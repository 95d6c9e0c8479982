package devices

import (
	"context"
	"fmt"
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
