package decode

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Notifier is config.Notifier.
type Notifier struct {
	Name, Kind string
	On         []string
	Timeout    time.Duration
	Command    []string
	Env        map[string]fleet.Secret
	URL        fleet.Secret
	Headers    map[string]fleet.Secret
	CAFile     string
}

const defaultNotifyTimeout = 10 * time.Second

var (
	notifierSchemas = map[string]schema{
		"exec":    {attributes: []string{"command", "env", "on", "timeout"}},
		"webhook": {attributes: []string{"url", "headers", "ca_file", "on", "timeout"}},
	}
	events = []string{"failure", "unmet", "hazard", "lease_ending"}

	eventsType  = &valueType[[]string]{decode: decodeEvents}
	headersType = &valueType[map[string]fleet.Secret]{decode: decodeHeaders, lost: lostSecrets}
)

func (l *loader) decodeNotifiers(blocks []*syntax.Block) []Notifier {
	var notifiers []Notifier
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		if kind, name, ok := l.kindAndName(block, slices.Sorted(maps.Keys(notifierSchemas)), seen); ok {
			notifiers = append(notifiers, l.decodeNotifier(block, kind, name))
		}
	}
	slices.SortFunc(notifiers, func(a, b Notifier) int { return fleet.CompareNames(a.Name, b.Name) })
	return notifiers
}

func (l *loader) decodeNotifier(block *syntax.Block, kind, name string) Notifier {
	c := l.contents(block.Body, notifierSchemas[kind], "This "+kind+" notifier")
	n := Notifier{
		Name: name, Kind: kind,
		On:      constantOr(l, c.attribute("on"), eventsType, slices.Clone(events)),
		Timeout: constantOr(l, c.attribute("timeout"), deadlineType, defaultNotifyTimeout),
	}
	if kind == "exec" {
		n.Command, _ = requiredValue(l, block, c, "command", commandType)
		n.Env, _ = constant(l, c.attribute("env"), secretMapType)
	} else {
		n.URL, _ = requiredValue(l, block, c, "url", urlType)
		n.Headers, _ = constant(l, c.attribute("headers"), headersType)
		n.CAFile, _ = constant(l, c.attribute("ca_file"), textType)
	}
	return n
}

func decodeEvents(v cty.Value, at *site) []string {
	chosen, _ := asTexts(v)
	if len(chosen) == 0 {
		at.must("list one or more of %s. For all of them, leave it out", strings.Join(events, ", "))
	}
	for _, event := range chosen {
		if !slices.Contains(events, event) {
			at.add(diag.Errorf(at.attribute.Pos, "Invalid on", "There is no event %.60q. %s", event,
				diag.Hint(event, slices.Values(events), "Use one of: "+strings.Join(events, ", ")+".")))
		}
	}
	return slices.DeleteFunc(slices.Clone(events), func(event string) bool { return !slices.Contains(chosen, event) })
}

// headerName is a token of RFC 9110.
var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func decodeHeaders(v cty.Value, at *site) map[string]fleet.Secret {
	headers := decodeSecretMap(v, at)
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch {
		case !headerName.MatchString(name):
			at.must(`have names such as "Authorization" or "X-Token", with no space or colon`)
		case seen[strings.ToLower(name)]:
			at.must("not have two names that differ only in their capitals")
		case strings.ContainsFunc(headers[name].Reveal(), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			at.must("have no line break or other control character in a value. trimspace() drops the line break that ends a file")
		}
		seen[strings.ToLower(name)] = true
	}
	return headers
}
