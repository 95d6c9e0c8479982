package decode

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Secrets is what must be kept from other programs and out of all output.
type Secrets struct {
	// Variables names the environment variables that flow into a secret.
	Variables []string
	// Texts has the secrets, and the inputs that they were made from.
	Texts []fleet.Secret
	// Lost has the reason for each secret of an accepted configuration that could not be read.
	Lost []string
}

// SecretTracker records which inputs and values of a configuration are secret.
type SecretTracker struct {
	// NodeIDs is set once the nodes are known. A node's name, as in env = { NODE = each.name }, is not a secret.
	NodeIDs map[string]fleet.NodeID

	decoder *Decoder
	trace   inputs.Trace
	// forEach has the attributes that each.value comes from.
	forEach []*syntax.Attribute
	// lost has the reasons why some secrets could not be read.
	lost map[string]bool
}

// SensitiveVariables names the variables that are declared sensitive.
func (t *SecretTracker) SensitiveVariables() []string { return t.trace.Sensitive }

// AreReread reports whether the secrets are read from the current files and environment for an accepted configuration.
func (t *SecretTracker) AreReread() bool { return t.decoder.reader != nil }

// ordinaryVariables are never hidden, since every program needs them. A secret may still be built from one, as in
// file("${env("HOME")}/password").
var ordinaryVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR", "PWD", "HOSTNAME", "SSH_AUTH_SOCK", "CREDENTIALS_DIRECTORY", "SLURM_CONF", "KUBECONFIG",
}

func lostSecret(lost fleet.Secret) fleet.Secret { return lost }

func lostSecrets(lost fleet.Secret) map[string]fleet.Secret { return map[string]fleet.Secret{"": lost} }

// Lose records why a secret could not be read, and returns a placeholder that fails when it is used.
func (t *SecretTracker) Lose(cause string) fleet.Secret {
	t.lost[cause] = true
	return fleet.LostSecret(cause)
}

// noteValue records the value of a secret attribute.
func (t *SecretTracker) noteValue(v cty.Value) {
	values := []cty.Value{v}
	if v.CanIterateElements() {
		values = v.AsValueSlice()
	}
	for _, value := range values {
		text, _ := AsText(value)
		if _, isNode := t.NodeIDs[text]; text != "" && !isNode {
			t.trace.Values[text] = true
		}
	}
}

func (t *SecretTracker) flows() (secret, public map[inputs.Ref]bool) {
	var forEach []*eval.Expr
	for _, attribute := range t.forEach {
		forEach = append(forEach, t.decoder.compiled[attribute.Source])
	}
	return t.decoder.Scope.Flows(forEach)
}

// Trace returns what the load has read, and where each input has flowed. Call it last.
func (t *SecretTracker) Trace() *inputs.Trace {
	trace := t.trace
	trace.Files, trace.Env = map[string]inputs.Input{}, map[string]inputs.Input{}
	trace.Secret, trace.Public = t.flows()
	for _, refs := range []map[inputs.Ref]bool{trace.Secret, trace.Public} {
		for ref := range refs {
			switch ref.Kind {
			case inputs.File:
				text, found := t.decoder.Environment.Texts[ref.Name]
				trace.Files[ref.Name] = inputs.Input{Missing: !found}.WithContent(string(text))
			case inputs.Env:
				text, found := t.decoder.Environment.Env[ref.Name]
				trace.Env[ref.Name] = inputs.Input{Missing: !found}.WithContent(text)
			}
		}
	}
	return &trace
}

// List returns the values of the secret attributes, and the inputs that they are made from. Call it last.
func (t *SecretTracker) List() (s Secrets) {
	secret, public := t.flows()
	texts, reader := maps.Clone(t.trace.Values), t
	if accepted := t.decoder.Environment.Accepted; accepted != nil {
		secret, public = map[inputs.Ref]bool{}, map[inputs.Ref]bool{}
		for kind, all := range map[inputs.Kind]map[string]inputs.Input{inputs.Env: accepted.Env, inputs.File: accepted.Files} {
			for name, input := range all {
				secret[inputs.Ref{Kind: kind, Name: name}], public[inputs.Ref{Kind: kind, Name: name}] = input.Secret, !input.Withheld && !input.Missing
			}
		}
	}
	if t.AreReread() {
		reader = &t.decoder.reader.Secrets
	}
	for ref, isSecret := range secret {
		text := t.decoder.Environment.Env[ref.Name]
		switch {
		case !isSecret:
		case ref.Kind == inputs.File && !public[ref]:
			texts[string(t.decoder.Environment.Texts[ref.Name])] = true
		case ref.Kind != inputs.Env || slices.Contains(ordinaryVariables, ref.Name):
		case !public[ref] || t.decoder.Environment.Accepted != nil || t.sharesTextWithSecret(text):
			s.Variables, texts[text] = append(s.Variables, ref.Name), true
		}
	}
	for _, name := range t.trace.Sensitive {
		texts[strings.Trim(reader.trace.Variables[name].Content(), `" `)] = true
	}
	for _, text := range slices.Sorted(maps.Keys(texts)) {
		if text != "" && !t.decoder.Source.WithoutSecrets {
			s.Texts = append(s.Texts, fleet.NewSecret(text))
		}
	}
	slices.Sort(s.Variables)
	s.Lost = slices.Sorted(maps.Keys(t.lost))
	return s
}

// sharesTextWithSecret decides whether an environment variable that also flows into other attributes is secret, as with
// a map that has a user and a password. A load without secrets cannot tell, and assumes that it is.
func (t *SecretTracker) sharesTextWithSecret(text string) bool {
	for value := range t.trace.Values {
		if text != "" && (strings.Contains(value, text) || strings.Contains(text, value)) {
			return true
		}
	}
	return t.decoder.Source.WithoutSecrets
}
