package config

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
)

// Signal is a number that is read at each observation, and that demands and policies can follow.
type Signal struct {
	*policy.Sensor
	// IsPlannedBy says that plans depend on the signal. Any other is only for policies and for the stored samples.
	IsPlannedBy bool
}

// Subject names the signal in a message, as in signal "queued".
func (s Signal) Subject() string { return fmt.Sprintf("signal %q", s.Name) }

var signalBlock = blockType{
	names:  []string{"signal"},
	decode: decodeSignals,
	digest: func(d *digester, s *Site) {
		for _, signal := range s.Signals {
			d.addNamed("signal", signal.Name, jsonRecord(signal.Sensor))
		}
	},
}

func decodeSignals(l *loader, blocks []*syntax.Block) {
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		name, isNamed := l.UniqueLabel(block, "NAME", seen)
		if isNamed && !hclsyntax.ValidIdentifier(name) {
			l.Report.Errorf(block.Pos, "Invalid signal", "Its name must be a plain word, so that signal.NAME can refer to it. Rename it.")
		}
		l.expressions.Signals = append(l.expressions.Signals, name)
		if s, body := l.expressions.Source(block, "max_age", "simulated"); s != nil && isNamed {
			s.Name, s.MaxAge = name, decode.PositiveDuration.Value(body, "max_age")
			s.Simulated = decode.Choice(policy.Measures...).Value(body, "simulated")
			l.site.Signals = append(l.site.Signals, Signal{Sensor: s})
		}
	}
	slices.SortFunc(l.site.Signals, func(a, b Signal) int { return fleet.CompareNames(a.Name, b.Name) })
}

// plannedExpr decodes an attribute that plans evaluate with the signals' values. It returns nil if that is absent or faulty.
func (l *loader) plannedExpr(attribute *syntax.Attribute, want policy.Type, otherRoots ...policy.Op) *policy.Expr {
	e := l.expressions.Attribute(attribute, want, append(otherRoots, policy.SignalRef)...)
	for part := range e.All() {
		if signal := l.site.Signal(part.Name); part.Op == policy.SignalRef && signal != nil {
			signal.IsPlannedBy = true
		}
	}
	return e
}

// Signal returns nil for a name that no signal block has.
func (s *Site) Signal(name string) *Signal {
	if i := slices.IndexFunc(s.Signals, func(signal Signal) bool { return signal.Name == name }); i >= 0 {
		return &s.Signals[i]
	}
	return nil
}
