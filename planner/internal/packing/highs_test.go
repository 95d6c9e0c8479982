//go:build !race

package packing

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// program is a mixed integer program in the LP format, with its costs in thousandths.
type program struct{ objective, rows, binaries strings.Builder }

func (p *program) row(format string, a ...any) { fmt.Fprintf(&p.rows, format+"\n", a...) }

// line pays for one segment of a line through the points, or for none if the variable used is zero.
// It returns the terms that sum to less the position on the line.
func (p *program) line(name, used string, xs, ys []float64) (position string) {
	var chosen string
	for i := range len(xs) - 1 {
		if xs[i] == xs[i+1] {
			continue
		}
		z, d := fmt.Sprint("z", name, "_", i), fmt.Sprint("d", name, "_", i)
		fmt.Fprintf(&p.objective, " %+.12g %s %+.12g %s\n", 1000*ys[i], z, 1000*(ys[i+1]-ys[i])/(xs[i+1]-xs[i]), d)
		fmt.Fprintln(&p.binaries, z)
		p.row("%s - %g %s <= 0", d, xs[i+1]-xs[i], z)
		chosen, position = chosen+" + "+z, position+fmt.Sprintf(" - %g %s - %s", xs[i], z, d)
	}
	p.row("%s %s", chosen, used)
	return position
}

// profitProgram is Berral's model, in CPUs. It knows no other resource, and asks for no order of moves.
func profitProgram(problem Problem) string {
	var p program
	loads := make([]string, len(problem.Hosts))
	for v, vm := range problem.VMs {
		var xs, ys []float64
		for _, point := range vm.Revenue {
			xs, ys = append(xs, float64(point.Quota)/1000), append(ys, -point.Revenue)
		}
		var hosts, quota string
		for h := range problem.Hosts {
			x, q := fmt.Sprint("x", v, "_", h), fmt.Sprint("q", v, "_", h)
			if vm.Host == Nowhere && h > v {
				break // With no VM running the hosts are alike, and this spares the search their orders.
			}
			if vm.Host != Nowhere && vm.Host != h {
				fmt.Fprintf(&p.objective, " %+g %s\n", 1000*vm.MoveCost, x)
			}
			fmt.Fprintln(&p.binaries, x)
			p.row("%s - %g %s <= 0", q, xs[len(xs)-1], x)
			p.row("%s - %g %s >= 0", q, xs[0], x)
			p.row("%s - y%d <= 0", x, h)
			hosts, quota, loads[h] = hosts+" + "+x, quota+" + "+q, loads[h]+" + "+q
		}
		p.row("%s = 1", hosts)
		p.row("%s %s = 0", quota, p.line(fmt.Sprint("v", v), "= 1", xs, ys))
	}
	for h, host := range problem.Hosts {
		var xs, ys []float64
		for i, cost := range host.LoadCost {
			xs, ys = append(xs, float64(host.CPU)/1000*float64(i)/float64(len(host.LoadCost)-1)), append(ys, host.Cost+cost)
		}
		fmt.Fprintf(&p.binaries, "y%d\n", h)
		p.row("%s %s = 0", loads[h], p.line(fmt.Sprint("h", h), fmt.Sprintf("- y%d = 0", h), xs, ys))
	}
	return fmt.Sprintf("Minimize\n%sSubject To\n%sBinary\n%sEnd\n", &p.objective, &p.rows, &p.binaries)
}

// solveByHiGHS limits the nodes and not the time, so that the answer does not depend on the machine's load.
func solveByHiGHS(t *testing.T, highs string, p Problem) (cost, bound float64) {
	t.Helper()
	dir := t.TempDir()
	options := fmt.Appendf(nil, "threads = 1\nmip_rel_gap = 0\nmip_max_nodes = %d\n", *highsNodes)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "options"), options, 0o600),
		os.WriteFile(filepath.Join(dir, "model.lp"), []byte(profitProgram(p)), 0o600)); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), highs, "--options_file", "options", "model.lp")
	command.Dir = dir
	// HiGHS exits with 1 when it reaches a limit, so its report decides.
	report, runErr := command.CombinedOutput()
	figure := func(name string) float64 {
		match := regexp.MustCompile(`(?m)^\s+` + name + `\s+(-?\d\S*)$`).FindSubmatch(report)
		if match == nil {
			t.Fatalf("HiGHS reports no %s (%v):\n%s", name, runErr, report)
		}
		value, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			t.Fatal(err)
		}
		return value / 1000
	}
	return figure("Primal bound"), figure("Dual bound")
}
