package redfish

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"regexp"
	"slices"

	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
)

var (
	inletName = regexp.MustCompile(`(?i)inlet|intake|ambient`)
	// Parts have inlets of their own, in warmer air.
	partName = regexp.MustCompile(`(?i)psu|ps[ _]?\d|p/s|supply|cpu|gpu|dimm|pci|ocp`)
	// totalPowerID is OpenBMC's for the whole machine, with or without the sensor's type before it.
	totalPowerID = regexp.MustCompile(`(?i)^(power_?)?total_power$`)
)

func namesInlet(name string) bool { return inletName.MatchString(name) && !partName.MatchString(name) }

type chassis struct {
	Power, Thermal, EnvironmentMetrics, ThermalSubsystem, Sensors link
	Links                                                         struct{ ComputerSystems []link }
}

// excerpt is a figure, and the sensor that it comes from.
type excerpt struct {
	Reading                     *float64
	Source                      string `json:"DataSourceUri"`
	DeviceName, PhysicalContext string
}

func (e excerpt) isInlet() bool {
	name := path.Base(e.Source) + " " + e.DeviceName
	return e.Reading != nil && (namesInlet(name) || e.PhysicalContext == "Intake" && !partName.MatchString(name))
}

// sensorSearch looks for the power draw and the inlet temperature in one resource after another, and goes on if a resource fails.
type sensorSearch struct {
	*client
	found providers.Measurement
	// isShared says that the chassis holds several systems, so that its draw is not that of one.
	isShared bool
	failures error
}

// measure takes each figure from the first of the system's chassis that has it.
func (c *client) measure(ctx context.Context, s *system) (providers.Measurement, error) {
	v := &sensorSearch{client: c}
	for _, l := range s.Links.Chassis {
		var box chassis
		if v.lacksWatts() || v.lacksInlet() {
			v.read(ctx, l, &box)
		}
		v.isShared = len(box.Links.ComputerSystems) > 1
		for _, look := range []func(context.Context, chassis){v.inEnvironment, v.inPower, v.inThermal, v.inThermalSubsystem, v.inSensors} {
			look(ctx, box)
		}
		v.isShared = false
	}
	if v.found.Draw != nil || v.found.InletCelsius != nil {
		return v.found, nil
	}
	return v.found, v.failures
}

func (v *sensorSearch) lacksWatts() bool { return v.found.Draw == nil && !v.isShared }

func (v *sensorSearch) lacksInlet() bool { return v.found.InletCelsius == nil }

// read leaves document alone where the BMC lacks the resource, or fails.
func (v *sensorSearch) read(ctx context.Context, l link, document any) {
	if l.URL == "" || errors.Is(v.failures, providers.ErrRefused) {
		return
	}
	if err := v.get(ctx, l.URL, document); statusOf(err) != http.StatusNotFound && statusOf(err) != http.StatusNotImplemented {
		v.failures = cmp.Or(v.failures, err)
	}
}

func (v *sensorSearch) takeWatts(watts *float64, source string) {
	if !v.lacksWatts() || watts == nil {
		return
	}
	if draw := httpdevice.Draw(*watts); draw != nil {
		v.found.Draw, v.found.DrawSensor = draw, v.Quote(source)
	}
}

func (v *sensorSearch) takeInlet(celsius *float64, source string) {
	if v.lacksInlet() && celsius != nil {
		v.found.InletCelsius, v.found.InletSensor = celsius, v.Quote(source)
	}
}

func (v *sensorSearch) inEnvironment(ctx context.Context, box chassis) {
	var metrics struct{ PowerWatts, TemperatureCelsius, AmbientTemperatureCelsius excerpt }
	v.read(ctx, box.EnvironmentMetrics, &metrics)
	v.takeWatts(metrics.PowerWatts.Reading, box.EnvironmentMetrics.URL)
	// A chassis's own temperature may be taken anywhere in it.
	if metrics.TemperatureCelsius.isInlet() {
		v.takeInlet(metrics.TemperatureCelsius.Reading, metrics.TemperatureCelsius.Source)
	}
	v.takeInlet(metrics.AmbientTemperatureCelsius.Reading, box.EnvironmentMetrics.URL)
}

func (v *sensorSearch) inPower(ctx context.Context, box chassis) {
	var power struct {
		PowerControl []struct{ PowerConsumedWatts *float64 }
	}
	if v.lacksWatts() {
		v.read(ctx, box.Power, &power)
	}
	if len(power.PowerControl) > 0 {
		v.takeWatts(power.PowerControl[0].PowerConsumedWatts, box.Power.URL)
	}
}

// status has the State "Enabled", or none, for a sensor that works. One that is absent may read 0.
type status struct{ State string }

func (s status) works() bool { return s.State == "" || s.State == "Enabled" }

func (v *sensorSearch) inThermal(ctx context.Context, box chassis) {
	type temperature struct {
		Name, PhysicalContext string
		ReadingCelsius        *float64
		Status                status
	}
	var thermal struct{ Temperatures []temperature }
	if v.lacksInlet() {
		v.read(ctx, box.Thermal, &thermal)
	}
	sensors := slices.DeleteFunc(thermal.Temperatures, func(t temperature) bool { return t.ReadingCelsius == nil || !t.Status.works() })
	i := slices.IndexFunc(sensors, func(t temperature) bool { return t.PhysicalContext == "Intake" && !partName.MatchString(t.Name) })
	if i < 0 {
		i = slices.IndexFunc(sensors, func(t temperature) bool { return namesInlet(t.Name) })
	}
	if i >= 0 {
		v.takeInlet(sensors[i].ReadingCelsius, sensors[i].Name+" in "+box.Thermal.URL)
	}
}

func (v *sensorSearch) inThermalSubsystem(ctx context.Context, box chassis) {
	if !v.lacksInlet() {
		return
	}
	var subsystem struct{ ThermalMetrics link }
	var metrics struct {
		TemperatureSummaryCelsius  struct{ Intake, Ambient excerpt }
		TemperatureReadingsCelsius []excerpt
	}
	v.read(ctx, box.ThermalSubsystem, &subsystem)
	v.read(ctx, subsystem.ThermalMetrics, &metrics)
	v.takeInlet(cmp.Or(metrics.TemperatureSummaryCelsius.Intake.Reading, metrics.TemperatureSummaryCelsius.Ambient.Reading), subsystem.ThermalMetrics.URL)
	for _, sensor := range metrics.TemperatureReadingsCelsius {
		if sensor.isInlet() {
			v.takeInlet(sensor.Reading, cmp.Or(sensor.Source, sensor.DeviceName))
		}
	}
}

// inSensors reads only the sensors whose URLs name them, since a chassis has hundreds.
func (v *sensorSearch) inSensors(ctx context.Context, box chassis) {
	const maxReads = 6
	var sensors struct{ Members []link }
	if v.lacksWatts() || v.lacksInlet() {
		v.read(ctx, box.Sensors, &sensors)
	}
	reads := 0
	for _, l := range sensors.Members {
		isTotal, isInlet := v.lacksWatts() && totalPowerID.MatchString(path.Base(l.URL)), v.lacksInlet() && namesInlet(path.Base(l.URL))
		if !isTotal && !isInlet || reads == maxReads {
			continue
		}
		var sensor struct {
			Reading      *float64
			ReadingUnits string
			Status       status
		}
		reads++
		v.read(ctx, l, &sensor)
		if isTotal && sensor.ReadingUnits == "W" && sensor.Status.works() {
			v.takeWatts(sensor.Reading, l.URL)
		} else if isInlet && sensor.ReadingUnits == "Cel" && sensor.Status.works() {
			v.takeInlet(sensor.Reading, l.URL)
		}
	}
}
