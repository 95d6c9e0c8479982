package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// PolicyFault says why one of a running manager's events or policies cannot be judged at present, if that is so.
func (e *Engine) PolicyFault(name string) string {
	m := e.managers[name]
	if m == nil || m.halted != "" || len(m.faults) == 0 {
		return ""
	}
	first := slices.Min(slices.Collect(maps.Keys(m.faults)))
	return fmt.Sprintf("on %s: %s", strings.Join(strings.Fields(first), ", policy "), m.faults[first])
}
