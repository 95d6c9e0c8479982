package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Notifier is somewhere to report events.
type Notifier struct {
	// Name is unique in a Site. Kind is "exec" or "webhook".
	Name, Kind string
	// On holds one or more of "failure", "unmet", "hazard", "lease_ending" and "alert". A "failure" includes the alerts.
	On []string
	// Timeout bounds one delivery.
	Timeout time.Duration

	// Command and Env are for "exec".
	Command []string
	Env     map[string]fleet.Secret

	// URL, Headers and CAFile are for "webhook".
	URL     fleet.Secret
	Headers map[string]fleet.Secret
	CAFile  string
}

var notifyBlock = blockType{
	names:  []string{"notify"},
	decode: decodeNotifiers,
	digest: func(d *digester, s *Site) {
		for _, n := range s.Notifiers {
			d.addNamed("notify", n.Name, record{}.text("kind", n.Kind).list("on", n.On).
				number("timeout", int64(n.Timeout)).list("command", n.Command).text("ca_file", n.CAFile))
		}
	},
}

const defaultNotifyTimeout = 10 * time.Second

var (
	notifierSchemas = map[string]decode.Schema{
		"exec":    {Attributes: []string{"command", "env", "on", "timeout"}},
		"webhook": {Attributes: []string{"url", "headers", "ca_file", "on", "timeout"}},
	}
	events = []string{"failure", "unmet", "hazard", "lease_ending"}
)

func decodeNotifiers(l *loader, blocks []*syntax.Block) {
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		kind, name, ok := l.KindAndName(block, slices.Sorted(maps.Keys(notifierSchemas)), seen)
		if ok {
			l.site.Notifiers = append(l.site.Notifiers, decodeNotifier(l, block, kind, name))
		}
	}
	slices.SortFunc(l.site.Notifiers, func(a, b Notifier) int { return fleet.CompareNames(a.Name, b.Name) })
}

func decodeNotifier(l *loader, block *syntax.Block, kind, name string) Notifier {
	body := l.Check(block, notifierSchemas[kind], "This "+kind+" notifier")
	n := Notifier{
		Name: name, Kind: kind,
		On:      eventsType.Or(body, "on", slices.Clone(events)),
		Timeout: decode.PositiveDuration.Or(body, "timeout", defaultNotifyTimeout),
	}
	if kind == "exec" {
		n.Command, _ = decode.Command.Required(body, "command")
		n.Env = decode.SecretMap.Value(body, "env")
	} else {
		n.URL, _ = decode.URL.Required(body, "url")
		n.Headers = decode.Headers.Value(body, "headers")
		n.CAFile = decode.Text.Value(body, "ca_file")
	}
	return n
}

var eventsType = decode.NewType(func(v cty.Value, at *decode.Evaluation) []string {
	chosen, _ := decode.AsTexts(v)
	if len(chosen) == 0 {
		at.Must("list one or more of %s. For all of them, leave it out", strings.Join(events, ", "))
	}
	known := append(slices.Clip(events), "alert")
	for _, event := range chosen {
		if !slices.Contains(known, event) {
			at.Errorf("Invalid on", "There is no event %.60q. %s", event,
				diag.Hint(event, slices.Values(known), "Use one of: "+strings.Join(known, ", ")+"."))
		}
	}
	return slices.DeleteFunc(known, func(event string) bool { return !slices.Contains(chosen, event) })
})
