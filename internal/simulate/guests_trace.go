package simulate

import (
	"errors"
	"fmt"
	"time"

	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
)

// loadTrace gives each VM its samples.
func (g *guests) loadTrace(source scenario.Utilisation) error {
	if len(g.vms) == 0 {
		return errors.New("the simulation has a utilisation block, and there is no VM for it. Declare some in vm blocks")
	}
	trace, err := g.run.Traces.utilisation(source)
	if err != nil {
		return err
	}
	for _, warning := range trace.Warnings {
		g.run.warn("%s", warning)
	}
	g.interval, g.length = source.Interval, time.Duration(len(trace.VMs[0].Samples))*source.Interval
	if source.File != "" && !source.ByOrder {
		return g.matchByName(source.File, trace.VMs)
	}
	if len(trace.VMs) < len(g.vms) {
		return fmt.Errorf("%s has rows for only %d of the %d VMs. Declare fewer, or match by name", source.File, len(trace.VMs), len(g.vms))
	}
	for i := range g.vms {
		g.vms[i].samples = trace.VMs[i].Samples
	}
	g.noteSpareRows(source.File, trace.VMs[len(g.vms):])
	return nil
}

func (g *guests) matchByName(file string, rows []workload.VMUse) error {
	var spare []workload.VMUse
	for _, row := range rows {
		if v := g.byName[row.Name]; v != nil {
			v.samples = row.Samples
		} else {
			spare = append(spare, row)
		}
	}
	matched := len(rows) - len(spare)
	if matched == 0 {
		return fmt.Errorf(`no row of %s has the name of a VM: the first is %.60q, and the first VM is %q. Rename them, or set match = "order"`, file, rows[0].Name, g.vms[0].Name)
	}
	for i := range g.vms {
		if g.vms[i].samples == nil {
			g.run.warn("VMs that have no row in %s use all of their cores: %d, such as %s.", file, len(g.vms)-matched, g.vms[i].Name)
			break
		}
	}
	g.noteSpareRows(file, spare)
	return nil
}

func (g *guests) noteSpareRows(file string, spare []workload.VMUse) {
	if len(spare) > 0 {
		g.run.warn("Rows of %s that have no VM are left out: %d, such as %.60q.", file, len(spare), spare[0].Name)
	}
}
