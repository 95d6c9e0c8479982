package fleetgen

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
)

// writeHCL writes the draws, capacities, run needs and demands as a
// configuration, with a block for each node and the provider "sim". The weights
// of a need must all be one, or else be its nodes' amounts of its Resource.
func (in *Instance) writeHCL(w io.Writer) error {
	out := bufio.NewWriter(w)
	for i := range in.Fleet.Nodes {
		node := &in.Fleet.Nodes[i]
		fmt.Fprintf(out, "node %q {\n  watts = %s\n", node.Name, thousandths(int64(node.Watts)))
		if node.StandbyWatts > 0 {
			fmt.Fprintf(out, "  standby_watts = %s\n", thousandths(int64(node.StandbyWatts)))
		}
		if node.AlwaysOn {
			fmt.Fprint(out, "  always_on = true\n")
		}
		if len(node.Capacity) > 0 {
			var amounts []string
			for _, resource := range slices.Sorted(maps.Keys(node.Capacity)) {
				amounts = append(amounts, fmt.Sprintf("%q = %s", resource, thousandths(node.Capacity[resource])))
			}
			fmt.Fprintf(out, "  capacity = { %s }\n", strings.Join(amounts, ", "))
		}
		if node.RunNeeds != nil {
			fmt.Fprintf(out, "  run_needs = %s\n", in.expression(node.RunNeeds))
		}
		fmt.Fprint(out, "  power \"sim\" {}\n}\n\n")
	}
	for _, demand := range in.Demands {
		fmt.Fprintf(out, "demand %q {\n  needs = %s\n}\n", demand.Name, in.expression(demand.Needs))
	}
	return out.Flush()
}

func (in *Instance) expression(need *fleet.Need) string {
	if need == nil {
		return "[]"
	}
	function, arguments := "any_of", []string(nil)
	switch {
	case need.Resource != "":
		function, arguments = "capacity", []string{strconv.Quote(need.Resource), thousandths(need.Threshold)}
	case need.Threshold == int64(len(need.Parts)):
		function = "all_of"
	case need.Threshold != 1:
		function, arguments = "at_least", []string{strconv.FormatInt(need.Threshold, 10)}
	}
	for _, p := range need.Parts {
		if p.Need != nil {
			arguments = append(arguments, in.expression(p.Need))
		} else {
			arguments = append(arguments, strconv.Quote(in.Fleet.Nodes[p.Node].Name))
		}
	}
	return function + "(" + strings.Join(arguments, ", ") + ")"
}

func thousandths(n int64) string { return strconv.FormatFloat(float64(n)/1000, 'f', -1, 64) }
