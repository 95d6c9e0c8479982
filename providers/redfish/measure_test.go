package redfish_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/providers"
)

func (r rig) wantMeasurement(want string) {
	r.t.Helper()
	m, err := r.provider().(providers.Meter).Measure(r.t.Context(), r.device())
	must(r.t, err)
	var figures []string
	if m.Draw != nil {
		figures = append(figures, fmt.Sprintf("%d mW", int64(*m.Draw)))
	}
	if m.InletCelsius != nil {
		figures = append(figures, fmt.Sprintf("%g C", *m.InletCelsius))
	}
	if got := strings.Join(figures, ", "); got != want {
		r.t.Errorf("measured %q, want %q", got, want)
	}
}

func TestMeasure(t *testing.T) {
	const links = `"Power": {"@odata.id": "/power"}, "Thermal": {"@odata.id": "/thermal"}, "EnvironmentMetrics": {"@odata.id": "/metrics"}`
	r := newRig(t, "1")
	r.wantMeasurement("")
	r.answer("GET /redfish/v1/Chassis/1", 200, "{"+links+"}")
	r.answer("GET /power", 200, `{"PowerControl": [{"PowerConsumedWatts": null}]}`)
	r.wantMeasurement("")

	r.answer("GET /power", 200, `{"PowerControl": [{"PowerConsumedWatts": 212.5}]}`)
	r.answer("GET /thermal", 200, `{"Temperatures": [
		{"Name": "CPU1", "ReadingCelsius": 60},
		{"Name": "PSU1 Inlet", "ReadingCelsius": 35},
		{"Name": "Front", "PhysicalContext": "Intake", "ReadingCelsius": 0, "Status": {"State": "Absent"}},
		{"Name": "System Board Inlet Temp", "ReadingCelsius": 21}]}`)
	r.wantMeasurement("212500 mW, 21 C")
	r.answer("GET /thermal", 200, `{"Temperatures": [{"Name": "Front", "PhysicalContext": "Intake", "ReadingCelsius": 19}]}`)
	r.answer("GET /metrics", 200, `{"PowerWatts": {"Reading": 0}, "TemperatureCelsius": {"Reading": 60, "DataSourceUri": "/Sensors/CPU1"}}`)
	r.wantMeasurement("0 mW, 19 C")
	r.answer("GET /metrics", 200, `{"TemperatureCelsius": {"Reading": 22.5, "DataSourceUri": "/Sensors/InletTemp"}}`)
	r.wantMeasurement("212500 mW, 22.5 C")

	r.answer("GET /redfish/v1/Chassis/1", 200, "{"+links+`, "Links": {"ComputerSystems": [{"@odata.id": "/a"}, {"@odata.id": "/b"}]}}`)
	r.wantMeasurement("22.5 C")

	r.answer("GET /metrics", 500, "")
	r.answer("GET /thermal", 500, "")
	_, err := r.provider().(providers.Meter).Measure(t.Context(), r.device())
	wantError(t, err, providers.ErrTransient, "/metrics got 500")

	r.answer("GET /redfish/v1/Chassis/1", 200, "{"+links+"}")
	r.wantMeasurement("212500 mW")
}

// By default bmcweb has neither Power nor Thermal, and no temperature in EnvironmentMetrics.
func TestOpenBMCsSensors(t *testing.T) {
	r := newRig(t, "1")
	r.answer("GET /redfish/v1/Chassis/1", 200,
		`{"EnvironmentMetrics": {"@odata.id": "/metrics"}, "ThermalSubsystem": {"@odata.id": "/cooling"}, "Sensors": {"@odata.id": "/Sensors"}}`)
	r.answer("GET /metrics", 200, `{"FanSpeedsPercent": []}`)
	r.answer("GET /cooling", 200, `{"ThermalMetrics": {"@odata.id": "/cooling/metrics"}}`)
	r.answer("GET /cooling/metrics", 200, `{"TemperatureReadingsCelsius": [
		{"DataSourceUri": "/Sensors/temperature_PSU1_Inlet", "Reading": 38}, {"DataSourceUri": "/Sensors/temperature_Inlet_2", "Reading": null},
		{"DataSourceUri": "/Sensors/temperature_Inlet_Temp", "Reading": 23.25}]}`)
	r.answer("GET /Sensors", 200, `{"Members": [{"@odata.id": "/Sensors/power_PSU1_Input_Power"}, {"@odata.id": "/Sensors/fantach_Inlet_Fan"},
		{"@odata.id": "/Sensors/power_total_power"}, {"@odata.id": "/Sensors/temperature_Inlet_Temp"}]}`)
	r.answer("GET /Sensors/power_PSU1_Input_Power", 200, `{"Reading": 150, "ReadingUnits": "W"}`)
	r.answer("GET /Sensors/fantach_Inlet_Fan", 200, `{"Reading": 9000, "ReadingUnits": "RPM"}`)
	r.answer("GET /Sensors/power_total_power", 200, `{"Reading": 310, "ReadingUnits": "W", "Status": {"State": "Enabled"}}`)
	r.answer("GET /Sensors/temperature_Inlet_Temp", 200, `{"Reading": 24, "ReadingUnits": "Cel"}`)
	r.wantMeasurement("310000 mW, 23.25 C")
	r.answer("GET /cooling/metrics", 404, "")
	r.wantMeasurement("310000 mW, 24 C")
}
