package decode

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/inputs"
)

// Secrets is config.Secrets.
type Secrets struct {
	Variables []string
	Texts     []fleet.Secret
	Lost      []string
}

// ordinaryVariables say where things are. A secret may be built from one, as in file("${env("HOME")}/password"), and every program needs them.
var ordinaryVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR", "PWD", "HOSTNAME", "SSH_AUTH_SOCK", "CREDENTIALS_DIRECTORY", "SLURM_CONF", "KUBECONFIG",
}

func lostSecret(lost fleet.Secret) fleet.Secret { return lost }

func lostSecrets(lost fleet.Secret) map[string]fleet.Secret { return map[string]fleet.Secret{"": lost} }

func (l *loader) lose(cause string) fleet.Secret {
	l.lost[cause] = true
	return fleet.LostSecret(cause)
}

// noteSecret takes the value of a secret attribute. The name of a node, as in env = { NODE = each.name }, is no secret.
func (l *loader) noteSecret(v cty.Value) {
	values := []cty.Value{v}
	if v.CanIterateElements() {
		values = v.AsValueSlice()
	}
	for _, value := range values {
		text, _ := asText(value)
		if _, isNode := l.ids[text]; text != "" && !isNode {
			l.trace.Values[text] = true
		}
	}
}

func (l *loader) flows() (secret, public map[inputs.Ref]bool) {
	var forEach []*eval.Expr
	for _, attribute := range l.forEach {
		forEach = append(forEach, l.compiled[attribute.Source])
	}
	return l.scope.Flows(forEach)
}

func (l *loader) finishTrace() *inputs.Trace {
	t := l.trace
	t.Files, t.Env, t.Sensitive = map[string]inputs.Input{}, map[string]inputs.Input{}, l.sensitive
	t.Secret, t.Public = l.flows()
	for _, refs := range []map[inputs.Ref]bool{t.Secret, t.Public} {
		for ref := range refs {
			switch ref.Kind {
			case inputs.File:
				text, found := l.host.Texts[ref.Name]
				t.Files[ref.Name] = inputs.Input{Missing: !found}.WithContent(string(text))
			case inputs.Env:
				text, found := l.host.Env[ref.Name]
				t.Env[ref.Name] = inputs.Input{Missing: !found}.WithContent(text)
			}
		}
	}
	return &t
}

// secrets lists the secret attributes' values, and the inputs that they are made from.
func (l *loader) secrets() (s Secrets) {
	secret, public := l.flows()
	texts, reader := maps.Clone(l.trace.Values), l
	if accepted := l.host.Accepted; accepted != nil {
		secret, public = map[inputs.Ref]bool{}, map[inputs.Ref]bool{}
		for kind, all := range map[inputs.Kind]map[string]inputs.Input{inputs.Env: accepted.Env, inputs.File: accepted.Files} {
			for name, input := range all {
				secret[inputs.Ref{Kind: kind, Name: name}], public[inputs.Ref{Kind: kind, Name: name}] = input.Secret, !input.Withheld && !input.Missing
			}
		}
	}
	if l.fresh != nil {
		reader = l.fresh.loader
	}
	for ref, isSecret := range secret {
		text := l.host.Env[ref.Name]
		switch {
		case !isSecret:
		case ref.Kind == inputs.File && !public[ref]:
			texts[string(l.host.Texts[ref.Name])] = true
		case ref.Kind != inputs.Env || slices.Contains(ordinaryVariables, ref.Name):
		case !public[ref] || l.host.Accepted != nil || l.sharesTextWithSecret(text):
			s.Variables, texts[text] = append(s.Variables, ref.Name), true
		}
	}
	for _, name := range l.sensitive {
		texts[strings.Trim(reader.trace.Variables[name].Content(), `" `)] = true
	}
	for _, text := range slices.Sorted(maps.Keys(texts)) {
		if text != "" && !l.withoutSecrets {
			s.Texts = append(s.Texts, fleet.NewSecret(text))
		}
	}
	slices.Sort(s.Variables)
	s.Lost = slices.Sorted(maps.Keys(l.lost))
	return s
}

// sharesTextWithSecret judges a variable that flows into other attributes too, as by a map with a user and a password.
// Without the secrets that cannot be told, and it is taken for one.
func (l *loader) sharesTextWithSecret(text string) bool {
	for value := range l.trace.Values {
		if text != "" && (strings.Contains(value, text) || strings.Contains(text, value)) {
			return true
		}
	}
	return l.withoutSecrets
}
