package views

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
)

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func duration(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		d = d.Round(100 * time.Millisecond)
	case d < 10*time.Minute:
		d = d.Round(time.Second)
	default:
		d = d.Round(time.Minute)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// fixed gives no sign to a value that rounds to zero.
func fixed(value float64, places int) string {
	text := strconv.FormatFloat(value, 'f', places, 64)
	if strings.Trim(text, "-0.") == "" {
		return strings.TrimPrefix(text, "-")
	}
	return text
}

func percentage(part, whole float64) string {
	if whole == 0 {
		return "-"
	}
	return fixed(100*part/whole, 0) + "%"
}

func rounded(value float64) float64 { return math.Round(value*1e6)/1e6 + 0 } // The sum turns -0 into 0.

func money(m fleet.Money) string {
	if max(m, -m) < 1e9 {
		return fixed(m.Amount(), 4)
	}
	return fixed(m.Amount(), 2)
}

func watts(value float64) string { return fleet.FromWatts(value).Describe() }

func celsius(value float64) string { return fixed(value, 2) + " °C" }

func ifKnown(value float64, known bool) *float64 {
	if !known {
		return nil
	}
	return new(rounded(value))
}

// longDuration formats seconds that may be added up over many VMs or hosts, and so may overflow a time.Duration.
func longDuration(seconds float64) string {
	if seconds >= 48*3600 {
		return fixed(seconds/(24*3600), 1) + " days"
	}
	return duration(time.Duration(seconds * float64(time.Second)))
}

// units formats an amount of a resource, which is stored in thousandths.
func units(thousandths int64) string { return fixed(float64(thousandths)/fleet.Unit, -1) }

// isRatedInMoney is true of a fleet that has costs and no watts.
func isRatedInMoney(f *fleet.Fleet) bool {
	hasCost := false
	for i := range f.Nodes {
		if f.Nodes[i].Watts > 0 {
			return false
		}
		hasCost = hasCost || f.Nodes[i].CostPerHour > 0
	}
	return hasCost
}

// hourlyCost adds up the cost_per_hour of some nodes.
func hourlyCost(f *fleet.Fleet, isOn func(fleet.NodeID) bool) (total fleet.Money) {
	for id := range f.Nodes {
		if isOn(fleet.NodeID(id)) {
			total += f.Nodes[id].CostPerHour
		}
	}
	return total
}
