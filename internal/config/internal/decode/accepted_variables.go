package decode

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// input is the stored form of an assignment, which may be nil.
func (a *assignment) input() inputs.Input {
	if a == nil {
		return inputs.Input{Missing: true}
	}
	return inputs.Input{IsExpression: !a.isText, VarFile: a.varFile}.WithContent(a.text)
}

// assignAccepted gives the variables the values of the last apply. Where secrets are read afresh, a secret variable keeps what
// has been given now, or else is read from the file that gave it then. It never falls back on a default that the apply did not use.
func (l *loader) assignAccepted(variables map[string]*variable, accepted map[string]inputs.Input) {
	for name, v := range variables {
		input := accepted[name]
		isAfresh := l.host.Afresh && input.Secret
		if isAfresh && v.given == nil && input.VarFile != "" {
			l.assignFile(input.VarFile, map[string]*variable{name: v})
		}
		switch {
		case isAfresh && (input.Missing || v.given != nil && v.given.text != ""):
		case isAfresh || input.Withheld:
			v.given = &assignment{value: cty.DynamicVal}
			origin := ""
			if input.VarFile != "" {
				origin = " The apply read it from " + input.VarFile + "."
			}
			v.unread = eval.Unread{diag.Errorf(v.pos, "No value for a variable", "var.%s has no value.%s Set %s%[1]s, or pass --var-file FILE.", name, origin, variablePrefix)}
		case input.Missing:
			v.given = nil
		case input.IsExpression:
			v.given = &assignment{source: "The accepted value"}
			if tree := syntax.ParseSource(input.Content()); tree != nil {
				v.given.value = l.fixedValue(v, tree, true)
			}
		default:
			v.given = &assignment{source: "The accepted value", text: input.Content(), isText: true}
		}
	}
}
