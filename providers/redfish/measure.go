package redfish

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"path"
	"regexp"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

const maxWatts = 1e7

var (
	inletName = regexp.MustCompile(`(?i)inlet|intake|ambient`)
	// Parts have inlets of their own, in warmer air.
	partName = regexp.MustCompile(`(?i)psu|ps[ _]?\d|p/s|supply|cpu|gpu|dimm|pci|ocp`)
)

func namesInlet(name string) bool { return inletName.MatchString(name) && !partName.MatchString(name) }

type chassis struct {
	Power, Thermal, EnvironmentMetrics link
	Links                              struct{ ComputerSystems []link }
}

type excerpt struct {
	Reading *float64
	Source  string `json:"DataSourceUri"`
}

type temperature struct {
	Name, PhysicalContext string
	ReadingCelsius        *float64
	Status                struct{ State string }
}

// measure takes each figure from the first of the system's chassis that has it.
func (c *client) measure(ctx context.Context, s *system) (m providers.Measurement, _ error) {
	for _, l := range s.Links.Chassis {
		var box chassis
		if err := c.getOptional(ctx, l, &box); err != nil {
			return m, err
		}
		watts, inlet, err := c.readSensors(ctx, box)
		if err != nil {
			return m, err
		}
		// What an enclosure draws is not the draw of one of its blades.
		if m.Draw == nil && watts != nil && *watts >= 0 && *watts < maxWatts && len(box.Links.ComputerSystems) <= 1 {
			m.Draw = new(fleet.Milliwatts(math.Round(*watts * 1000)))
		}
		if m.InletCelsius = cmp.Or(m.InletCelsius, inlet); m.Draw != nil && m.InletCelsius != nil {
			break
		}
	}
	return m, nil
}

// readSensors asks the older Power and Thermal only for what EnvironmentMetrics lacks.
func (c *client) readSensors(ctx context.Context, box chassis) (watts, inlet *float64, _ error) {
	var metrics struct{ PowerWatts, TemperatureCelsius, AmbientTemperatureCelsius excerpt }
	if err := c.getOptional(ctx, box.EnvironmentMetrics, &metrics); err != nil {
		return nil, nil, err
	}
	watts, inlet = metrics.PowerWatts.Reading, metrics.AmbientTemperatureCelsius.Reading
	// A chassis's own temperature may be taken anywhere in it.
	if namesInlet(path.Base(metrics.TemperatureCelsius.Source)) {
		inlet = cmp.Or(metrics.TemperatureCelsius.Reading, inlet)
	}
	if watts == nil {
		var power struct {
			PowerControl []struct{ PowerConsumedWatts *float64 }
		}
		if err := c.getOptional(ctx, box.Power, &power); err != nil {
			return nil, nil, err
		}
		if len(power.PowerControl) > 0 {
			watts = power.PowerControl[0].PowerConsumedWatts
		}
	}
	if inlet == nil {
		var thermal struct{ Temperatures []temperature }
		if err := c.getOptional(ctx, box.Thermal, &thermal); err != nil {
			return nil, nil, err
		}
		inlet = inletOf(thermal.Temperatures)
	}
	return watts, inlet, nil
}

func inletOf(sensors []temperature) *float64 {
	// A sensor that is absent may read 0.
	sensors = slices.DeleteFunc(sensors, func(t temperature) bool {
		return t.ReadingCelsius == nil || t.Status.State != "" && t.Status.State != "Enabled"
	})
	i := slices.IndexFunc(sensors, func(t temperature) bool { return t.PhysicalContext == "Intake" && !partName.MatchString(t.Name) })
	if i < 0 {
		i = slices.IndexFunc(sensors, func(t temperature) bool { return namesInlet(t.Name) })
	}
	if i < 0 {
		return nil
	}
	return sensors[i].ReadingCelsius
}

// getOptional leaves document alone where the BMC lacks the resource.
func (c *client) getOptional(ctx context.Context, l link, document any) error {
	if l.URL == "" {
		return nil
	}
	err := c.get(ctx, l.URL, document)
	if status := statusOf(err); status == http.StatusNotFound || status == http.StatusNotImplemented {
		return nil
	}
	return err
}
