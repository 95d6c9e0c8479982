package metering

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/learn/heatfit"
	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/suggest"
)

// supplySeries is the name under which the supply's temperature is stored among the signals, none of which has a space in its name.
const supplySeries = "supply air"

// eachHour visits the stored hours that begin in an interval, in order.
func eachHour(ctx context.Context, w *workspace.Workspace, asked energy.Interval, visit func(accounts.Hour)) error {
	open, _, err := openForReading(ctx, w, energy.Rates{})
	if err != nil {
		return err
	}
	asked = untilNow(w, asked)
	return open.eachDay(ctx, asked.From, asked.To, true, func(d *accounts.Day) error {
		for _, h := range d.Hours(len(w.Config.Fleet.Nodes), w.Config.Resolve) {
			if !h.From.Before(asked.From) && h.From.Before(asked.To) {
				visit(h)
			}
		}
		return nil
	})
}

// supplyIn returns the supply's temperature, or NaN. The present supply_celsius stands for an hour that has none stored.
func supplyIn(site *config.Site, h accounts.Hour) float64 {
	if celsius, isStored := h.Signals[supplySeries]; isStored || site.Supply == nil {
		return orNaN(celsius, isStored)
	}
	value, err := site.Supply.Eval(func(e *policy.Expr, args []policy.Value) (policy.Value, error) {
		if e.Op != policy.SignalRef {
			return args[0], nil // An hour's mean is an average already.
		}
		mean, isStored := h.Signals[e.Name]
		return policy.Value{Number: orNaN(mean, isStored)}, nil
	})
	return orNaN(value.Number, err == nil)
}

func orNaN(value float64, isKnown bool) float64 {
	if isKnown {
		return value
	}
	return math.NaN()
}

// HeatSamples returns a sample of the thermal block's slots for each stored hour. A slot's inlet is the hottest of its
// nodes'. Its watts are a gap if more than half of them are not measured.
func HeatSamples(ctx context.Context, w *workspace.Workspace, asked energy.Interval) (*heatfit.Samples, error) {
	site, samples := w.Config, &heatfit.Samples{}
	if site.Supply == nil {
		return nil, errors.New("the thermal block has no supply_celsius, which the inlets rise above; set it to a number, or to a signal that measures it")
	}
	slots := site.Thermal.Slots
	hasWatts := make([]bool, len(slots))
	err := eachHour(ctx, w, asked, func(h accounts.Hour) {
		watts, inlets := make([]float64, len(slots)), slices.Repeat([]float64{math.NaN()}, len(slots))
		for i, slot := range slots {
			estimated := collect.Filter(slot.Nodes, func(id fleet.NodeID) bool { return h.IsEstimated[id] })
			watts[i] = sumOf(h.Watts, slot.Nodes)
			if len(estimated) > 0 && 2*sumOf(h.Watts, estimated) >= watts[i] {
				watts[i] = math.NaN()
			}
			hasWatts[i] = hasWatts[i] || !math.IsNaN(watts[i])
			for _, id := range slot.Nodes {
				if math.IsNaN(inlets[i]) || h.Inlets[id] > inlets[i] {
					inlets[i] = h.Inlets[id]
				}
			}
		}
		samples.Add(watts, inlets, supplyIn(site, h))
	})
	if i := slices.Index(hasWatts, false); err == nil && i >= 0 {
		err = fmt.Errorf("no stored hour has the measured watts of slot %d (%s); `napctl probe` shows what its devices give, and `reconcile` or the daemon stores that", i+1, slots[i].Name)
	}
	return samples, err
}

func sumOf(values []float64, ids []fleet.NodeID) (sum float64) {
	for _, id := range ids {
		sum += values[id]
	}
	return sum
}

// columnsOf returns how to read each column of the stored samples, by its model.Key. A gap is NaN.
func columnsOf(site *config.Site) map[string]func(accounts.Hour) float64 {
	columns := map[string]func(accounts.Hour) float64{
		"supply_celsius": func(h accounts.Hour) float64 { return supplyIn(site, h) },
		"nodes_on":       func(h accounts.Hour) float64 { return h.NodesOn },
	}
	for id, node := range site.Fleet.Nodes {
		columns[model.Key(node.Name+"_watts")] = func(h accounts.Hour) float64 { return orNaN(h.Watts[id], !h.IsEstimated[id]) }
		columns[model.Key(node.Name+"_inlet")] = func(h accounts.Hour) float64 { return h.Inlets[id] }
	}
	for _, meter := range site.Meters {
		columns[model.Key(meter.Name+"_watts")] = func(h accounts.Hour) float64 { watts, isStored := h.Meters[meter.Name]; return orNaN(watts, isStored) }
	}
	for _, signal := range site.Signals {
		columns[model.Key(signal.Name)] = func(h accounts.Hour) float64 { mean, isStored := h.Signals[signal.Name]; return orNaN(mean, isStored) }
	}
	return columns
}

// SampleTable returns some columns of the stored samples as CSV, with a row for each hour and "?" for a gap.
func SampleTable(ctx context.Context, w *workspace.Workspace, asked energy.Interval, names []string) (string, error) {
	columns := columnsOf(w.Config)
	names = slices.Compact(slices.Sorted(slices.Values(collect.Map(names, model.Key))))
	for _, name := range names {
		if columns[name] != nil {
			continue
		}
		hint := "they have each signal, NAME_watts for each node and meter, NAME_inlet for each node, nodes_on and supply_celsius"
		if closest, found := suggest.Closest(name, maps.Keys(columns)); found {
			hint = fmt.Sprintf("did you mean %q?", closest)
		}
		return "", fmt.Errorf("the stored samples have no column %.60q; %s", name, hint)
	}
	var text strings.Builder
	table := csv.NewWriter(&text)
	_ = table.Write(names) // A Builder takes any write.
	err := eachHour(ctx, w, asked, func(h accounts.Hour) {
		_ = table.Write(collect.Map(names, func(name string) string {
			if value := columns[name](h); !math.IsNaN(value) {
				return strconv.FormatFloat(value, 'f', 6, 64)
			}
			return "?"
		}))
	})
	table.Flush()
	return text.String(), err
}
