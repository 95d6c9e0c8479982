package energy

import (
	"math"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
)

// The cooling here is the square of the kilowatts, so it cannot be had from the mean draw.
func TestCoolingFollowsEachChange(t *testing.T) {
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, changes := range []int{4, 4 * 1777} {
		node := Node{Node: &fleet.Node{Watts: 2_000_000}}
		for i := range changes {
			node.Changes = append(node.Changes, Change{start.Add(48 * time.Hour * time.Duration(i) / time.Duration(changes)), []fleet.Power{fleet.On, fleet.Off}[i%2]})
		}
		report, err := NewReport(Input{
			Nodes: []Node{node}, Asked: Interval{start, start.Add(48 * time.Hour)}, Every: Day, ByTag: true, Zone: time.UTC,
			Cooling: func(draws []fleet.Milliwatts) fleet.Milliwatts { return draws[0] * draws[0] / 1_000_000 },
		})
		if err != nil {
			t.Fatal(err)
		}
		if day := report.Rows[1].Cooling; math.Abs(day.KWh-48) > 0.5 || math.Abs(report.Total.Cooling.KWh-96) > 0.5 || report.Rows[0].Cooling != nil {
			t.Errorf("%d changes: the first day has %v, and both have %v", changes, day, report.Total.Cooling)
		}
	}
}
