package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/managers/policy"
)

const keptDecisions = 10

// decisionLog has a manager's last decisions, and the errors of its policies.
type decisionLog struct {
	engine    *Engine
	manager   string
	decisions []Decision
	// faults has the last error of each policy, so that the error is reported only once.
	faults map[string]string
	// lastDone has what each policy did when it last ran, if it did anything.
	lastDone map[*policy.Policy]string
}

func newDecisionLog(e *Engine, manager string) decisionLog {
	return decisionLog{engine: e, manager: manager, faults: map[string]string{}, lastDone: map[*policy.Policy]string{}}
}

func (l *decisionLog) record(event, policyName, text string, fault bool) {
	l.add(Decision{Event: event, Policy: policyName, Text: text, Fault: fault})
}

// recordRun logs what a policy has done, unless that is nothing.
func (l *decisionLog) recordRun(event string, p *policy.Policy, done []string, readings []lookedUp) {
	if len(done) == 0 {
		delete(l.lastDone, p)
		return
	}
	decision := Decision{Event: event, Policy: p.Name, Text: strings.Join(done, "; "), Readings: map[string]Reading{}}
	for _, r := range readings {
		decision.Readings[r.expr.Label()] = r.Reading()
	}
	decision.IsRepeat, l.lastDone[p] = l.lastDone[p] == decision.Text, decision.Text
	l.add(decision)
}

func (l *decisionLog) add(decision Decision) {
	decision.Time, decision.Manager = l.engine.now, l.manager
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
	if err == nil && len(l.faults) == 0 || errors.Is(err, policy.ErrPending) {
		return
	}
	switch key := event + " " + policyName; {
	case err == nil && l.faults[key] != "":
		delete(l.faults, key)
		l.record(event, policyName, "it can run again", false)
	case err != nil && l.faults[key] != err.Error():
		l.faults[key] = err.Error()
		l.record(event, policyName, "not run: "+err.Error(), true)
	}
}

// firstFault says why one of the events or policies cannot be evaluated. It returns "" if all can.
func (l *decisionLog) firstFault() string {
	if len(l.faults) == 0 {
		return ""
	}
	first := slices.Min(slices.Collect(maps.Keys(l.faults)))
	return fmt.Sprintf("on %s: %s", strings.Join(strings.Fields(first), ", policy "), l.faults[first])
}

// forget drops the faults of a policy that no longer runs.
func (l *decisionLog) forget(p *policy.Policy) {
	for _, event := range p.On {
		delete(l.faults, event+" "+p.Name)
	}
}
