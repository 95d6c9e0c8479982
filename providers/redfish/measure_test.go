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
	_, err := r.provider().(providers.Meter).Measure(t.Context(), r.device())
	wantError(t, err, nil, "/metrics got 500")
}
