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
	search := &sensorSearch{client: c}
	for _, l := range s.Links.Chassis {
		var box chassis
		if search.lacksWatts() || search.lacksInlet() {
			search.read(ctx, l, &box)
		}
		search.isShared = len(box.Links.ComputerSystems) > 1
		for _, look := range []func(context.Context, chassis){search.inEnvironment, search.inPower, search.inThermal, search.inThermalSubsystem, search.inSensors} {
			look(ctx, box)
		}
		search.isShared = false
	}
	if search.found.Draw != nil || search.found.InletCelsius != nil {
		return search.found, nil
	}
	return search.found, search.failures
}

func (s *sensorSearch) lacksWatts() bool { return s.found.Draw == nil && !s.isShared }

func (s *sensorSearch) lacksInlet() bool { return s.found.InletCelsius == nil }

// read leaves document alone where the BMC lacks the resource, or fails.
func (s *sensorSearch) read(ctx context.Context, l link, document any) {
	if l.URL == "" || errors.Is(s.failures, providers.ErrRefused) {
		return
	}
	if err := s.get(ctx, l.URL, document); statusOf(err) != http.StatusNotFound && statusOf(err) != http.StatusNotImplemented {
		s.failures = cmp.Or(s.failures, err)
	}
}

func (s *sensorSearch) takeWatts(watts *float64, source string) {
	if !s.lacksWatts() || watts == nil {
		return
	}
	if draw := httpdevice.Draw(*watts); draw != nil {
		s.found.Draw, s.found.DrawSensor = draw, s.Quote(source)
	}
}

func (s *sensorSearch) takeInlet(celsius *float64, source string) {
	if s.lacksInlet() && celsius != nil {
		s.found.InletCelsius, s.found.InletSensor = celsius, s.Quote(source)
	}
}

func (s *sensorSearch) inEnvironment(ctx context.Context, box chassis) {
	var metrics struct{ PowerWatts, TemperatureCelsius, AmbientTemperatureCelsius excerpt }
	s.read(ctx, box.EnvironmentMetrics, &metrics)
	s.takeWatts(metrics.PowerWatts.Reading, box.EnvironmentMetrics.URL)
	// A chassis's own temperature may be taken anywhere in it.
	if metrics.TemperatureCelsius.isInlet() {
		s.takeInlet(metrics.TemperatureCelsius.Reading, metrics.TemperatureCelsius.Source)
	}
	s.takeInlet(metrics.AmbientTemperatureCelsius.Reading, box.EnvironmentMetrics.URL)
}

func (s *sensorSearch) inPower(ctx context.Context, box chassis) {
	var power struct {
		PowerControl []struct{ PowerConsumedWatts *float64 }
	}
	if s.lacksWatts() {
		s.read(ctx, box.Power, &power)
	}
	if len(power.PowerControl) > 0 {
		s.takeWatts(power.PowerControl[0].PowerConsumedWatts, box.Power.URL)
	}
}

// status has the State "Enabled", or none, for a sensor that works. One that is absent may read 0.
type status struct{ State string }

func (s status) works() bool { return s.State == "" || s.State == "Enabled" }

func (s *sensorSearch) inThermal(ctx context.Context, box chassis) {
	type temperature struct {
		Name, PhysicalContext string
		ReadingCelsius        *float64
		Status                status
	}
	var thermal struct{ Temperatures []temperature }
	if s.lacksInlet() {
		s.read(ctx, box.Thermal, &thermal)
	}
	sensors := slices.DeleteFunc(thermal.Temperatures, func(t temperature) bool { return t.ReadingCelsius == nil || !t.Status.works() })
	i := slices.IndexFunc(sensors, func(t temperature) bool { return t.PhysicalContext == "Intake" && !partName.MatchString(t.Name) })
	if i < 0 {
		i = slices.IndexFunc(sensors, func(t temperature) bool { return namesInlet(t.Name) })
	}
	if i >= 0 {
		s.takeInlet(sensors[i].ReadingCelsius, sensors[i].Name+" in "+box.Thermal.URL)
	}
}

func (s *sensorSearch) inThermalSubsystem(ctx context.Context, box chassis) {
	if !s.lacksInlet() {
		return
	}
	var subsystem struct{ ThermalMetrics link }
	var metrics struct {
		TemperatureSummaryCelsius  struct{ Intake, Ambient excerpt }
		TemperatureReadingsCelsius []excerpt
	}
	s.read(ctx, box.ThermalSubsystem, &subsystem)
	s.read(ctx, subsystem.ThermalMetrics, &metrics)
	s.takeInlet(cmp.Or(metrics.TemperatureSummaryCelsius.Intake.Reading, metrics.TemperatureSummaryCelsius.Ambient.Reading), subsystem.ThermalMetrics.URL)
	for _, sensor := range metrics.TemperatureReadingsCelsius {
		if sensor.isInlet() {
			s.takeInlet(sensor.Reading, cmp.Or(sensor.Source, sensor.DeviceName))
		}
	}
}

// inSensors reads only the sensors whose URLs name them, since a chassis has hundreds.
func (s *sensorSearch) inSensors(ctx context.Context, box chassis) {
	const maxReads = 6
	var sensors struct{ Members []link }
	if s.lacksWatts() || s.lacksInlet() {
		s.read(ctx, box.Sensors, &sensors)
	}
	reads := 0
	for _, l := range sensors.Members {
		isTotal, isInlet := s.lacksWatts() && totalPowerID.MatchString(path.Base(l.URL)), s.lacksInlet() && namesInlet(path.Base(l.URL))
		if !isTotal && !isInlet || reads == maxReads {
			continue
		}
		var sensor struct {
			Reading      *float64
			ReadingUnits string
			Status       status
		}
		reads++
		s.read(ctx, l, &sensor)
		if isTotal && sensor.ReadingUnits == "W" && sensor.Status.works() {
			s.takeWatts(sensor.Reading, l.URL)
		} else if isInlet && sensor.ReadingUnits == "Cel" && sensor.Status.works() {
			s.takeInlet(sensor.Reading, l.URL)
		}
	}
}
