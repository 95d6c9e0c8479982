package planner_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/recirculation"
	"github.com/napctl/napctl/planner"
)

// roomOf has one node of 100 to 300 W for each row of the matrix.
func roomOf(t *testing.T, matrix [][]float64) (*fleet.Fleet, *fleet.Thermal) {
	t.Helper()
	room := &fleet.Thermal{RedLine: 35, COP: []float64{0.458, 0.0008, 0.0068}, PlanningLoad: 1}
	nodes := make([]fleet.Node, len(matrix))
	for i, row := range matrix {
		nodes[i] = fleet.Node{Name: fmt.Sprint("n", i), Watts: 100_000, PeakWatts: 300_000, StandbyWatts: 5000}
		room.Slots = append(room.Slots, fleet.Slot{Nodes: []fleet.NodeID{fleet.NodeID(i)}, Rise: row})
	}
	f, err := fleet.New(nodes)
	if err != nil {
		t.Fatal(err)
	}
	return f, room
}

// measuredRoom has Arizona State University's matrix.
func measuredRoom(t *testing.T, scale float64) (*fleet.Fleet, *fleet.Thermal) {
	t.Helper()
	if os.Getenv("NAPCTL_DATA") == "" {
		t.Skip("NAPCTL_DATA is not set")
	}
	text, err := os.ReadFile(filepath.Join(os.Getenv("NAPCTL_DATA"), "thermal", "D15.txt"))
	if err != nil {
		t.Fatal(err)
	}
	var cells []float64
	for _, cell := range strings.Fields(string(text)) {
		rise, err := strconv.ParseFloat(cell, 64)
		if err != nil {
			t.Fatal(err)
		}
		cells = append(cells, scale*rise)
	}
	return roomOf(t, slices.Collect(slices.Chunk(cells, 50)))
}

func TestHeatOfTheMeasuredRoom(t *testing.T) {
	for scale, want := range map[float64]string{1: "33.05 7.911 16.90", 13: "9.62 1.095 28.70"} {
		f, room := measuredRoom(t, scale)
		h := planner.EstimateHeat(f, room, slices.Repeat([]fleet.Milliwatts{300_000}, 50))
		if got := fmt.Sprintf("%.2f %.3f %.2f", h.SupplyCelsius, h.COP, h.TotalWatts/1000); got != want {
			t.Errorf("scale %v: got %s, want %s", scale, got, want)
		}
	}
}

func TestHeatByHand(t *testing.T) {
	f, room := roomOf(t, [][]float64{{0.01, 0.02}, {0, 0.03}, nil})
	room.Slots, room.COP = room.Slots[:2], []float64{1, 0.1}
	cold := *room
	cold.MinSupply = 30
	for _, c := range []struct {
		room *fleet.Thermal
		want string
	}{
		{room, "cooling 153.85 supply 29 pue 1.26 over false inlet 34 true"},
		{&cold, "cooling 150.00 supply 30 pue 1.25 over true inlet 35 true"},
		{&fleet.Thermal{PUE: 1.5}, "cooling 300.00 supply 0 pue 1.50 over false inlet 0 false"},
		{nil, "cooling 0.00 supply 0 pue 1.00 over false inlet 0 false"},
	} {
		h := planner.EstimateHeat(f, c.room, []fleet.Milliwatts{100_000, 200_000, 300_000})
		inlet, known := h.InletOf(0)
		got := fmt.Sprintf("cooling %.2f supply %.0f pue %.2f over %v inlet %.0f %v", h.CoolingWatts, h.SupplyCelsius, h.PUE, h.OverRedLine, inlet, known)
		if _, known := h.InletOf(2); got != c.want || known || h.ITWatts != 600 {
			t.Errorf("got %s, want %s: %+v", got, c.want, h)
		}
	}
	if got := recirculation.ByNode(f, room); got[0] != 0.01 || math.Abs(got[1]-0.05) > 1e-12 || got[2] != 0 {
		t.Errorf("the recirculation is %v", got)
	}
}
