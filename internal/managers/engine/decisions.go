package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const keptDecisions = 10

// decisionLog has a manager's last decisions, and the errors of its policies.
type decisionLog struct {
	engine    *Engine
	manager   string
	decisions []Decision
	// faults has the last error of each policy, so that the error is reported only once.
	faults map[string]string
}

func newDecisionLog(e *Engine, manager string) decisionLog {
	return decisionLog{engine: e, manager: manager, faults: map[string]string{}}
}

func (l *decisionLog) record(event, policyName, text string, fault bool) {
	decision := Decision{Time: l.engine.now, Manager: l.manager, Event: event, Policy: policyName, Text: text, Fault: fault}
	if len(l.decisions) == keptDecisions {
		l.decisions = slices.Delete(l.decisions, 0, 1)
	}
	l.decisions = append(l.decisions, decision)
	if l.engine.Decided != nil {
		l.engine.Decided(decision)
	}
}

// noteFault reports why an event or a policy cannot be evaluated. It reports the same error only once in a row.
func (l *decisionLog) noteFault(event, policyName string, err error) {
	if err == nil && len(l.faults) == 0 {
		return
	}
	if key := event + " " + policyName; err == nil {
		delete(l.faults, key)
	} else if l.faults[key] != err.Error() {
		l.faults[key] = err.Error()
		l.record(event, policyName, "not run: "+err.Error(), true)
	}
}

// PolicyFault says why one of a running manager's events or policies cannot be evaluated. It returns "" if all can.
func (e *Engine) PolicyFault(name string) string {
	m := e.managers[name]
	if m == nil || m.halted != "" || len(m.log.faults) == 0 {
		return ""
	}
	first := slices.Min(slices.Collect(maps.Keys(m.log.faults)))
	return fmt.Sprintf("on %s: %s", strings.Join(strings.Fields(first), ", policy "), m.log.faults[first])
}
