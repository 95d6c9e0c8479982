package decode

import (
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

var (
	readyKinds = []string{"tcp", "http", "exec", "nagios"}
	idleKinds  = []string{"exec", "nagios"}

	// checkKinds holds each kind's attributes, of which the first is required.
	checkKinds = map[fleet.CheckKind]struct {
		attributes []string
		timeout    time.Duration
	}{
		fleet.CheckTCP:    {[]string{"address", "timeout"}, 5 * time.Second},
		fleet.CheckHTTP:   {[]string{"url", "status", "ca_file", "timeout"}, 5 * time.Second},
		fleet.CheckExec:   {[]string{"command", "env", "stdin", "timeout"}, 30 * time.Second},
		fleet.CheckNagios: {[]string{"command", "warning_passes", "env", "stdin", "timeout"}, 30 * time.Second},
	}

	addressType = &valueType[string]{decode: decodeAddress}
	urlType     = &valueType[fleet.Secret]{decode: decodeURL, lost: lostSecret}
	statusType  = &valueType[int]{decode: decodeStatus}
	commandType = &valueType[[]string]{decode: decodeCommand}
)

// checkList is the ready blocks or the idle blocks of a group.
type checkList struct {
	blocks []func(*eval.Each) fleet.Check
	varies bool
	// last is the previous node's checks.
	last []fleet.Check
}

func (list *checkList) get(each *eval.Each) []fleet.Check {
	if list.last == nil || list.varies {
		list.last = nil
		for _, decode := range list.blocks {
			list.last = append(list.last, decode(each))
		}
	}
	return list.last
}

func (list *checkList) add(l *loader, block *syntax.Block, kinds []string) {
	label, ok := l.label(block, kinds[0])
	if !ok {
		return
	}
	if !slices.Contains(kinds, label) {
		l.reportUnknown(block.Pos, "The "+block.Type+" block", "kind", label, kinds)
		return
	}
	kind := fleet.CheckKind(label)
	rules := checkKinds[kind]
	c := l.contents(block.Body, schema{attributes: rules.attributes}, "This "+label+" check")
	essential := l.required(block, c, rules.attributes[0])
	allowed := func(name string) *syntax.Attribute {
		if slices.Contains(rules.attributes, name) {
			return c.attribute(name)
		}
		return nil
	}
	address := nodeField(l, allowed("address"), addressType)
	target := nodeField(l, allowed("url"), urlType)
	httpStatus := nodeField(l, allowed("status"), statusType)
	caFile := nodeField(l, allowed("ca_file"), textType)
	command := nodeField(l, allowed("command"), commandType)
	env := nodeField(l, allowed("env"), secretMapType)
	stdin := nodeField(l, allowed("stdin"), secretType)
	timeout := nodeField(l, allowed("timeout"), deadlineType)
	warningPasses := nodeField(l, allowed("warning_passes"), boolType)
	list.varies = list.varies || warningPasses.varies() || address.varies() || target.varies() || httpStatus.varies() || caFile.varies() ||
		command.varies() || env.varies() || stdin.varies() || timeout.varies()

	list.blocks = append(list.blocks, func(each *eval.Each) fleet.Check {
		check := fleet.Check{
			Kind: kind, Status: httpStatus.value(each), CAFile: caFile.value(each),
			Env: env.value(each), Stdin: stdin.value(each),
		}
		var state status
		check.Timeout, state = timeout.get(each)
		if state != set {
			check.Timeout = rules.timeout
		}
		switch kind {
		case fleet.CheckTCP:
			check.Address, state = address.get(each)
		case fleet.CheckHTTP:
			check.URL, state = target.get(each)
		case fleet.CheckNagios:
			check.WarningPasses, state = warningPasses.get(each)
			if state != set {
				// A service that is slow is up, but a node with some load is not idle.
				check.WarningPasses = block.Type == "ready"
			}
			check.Command, state = command.get(each)
		case fleet.CheckExec:
			check.Command, state = command.get(each)
		}
		if state == unset && essential != nil {
			l.report.AddFor(essential.Pos, each.Name, diag.Errorf(essential.Pos, "Missing "+essential.Name, "%s must not be null. Give it a value.", essential.Name))
		}
		return check
	})
}

func decodeAddress(v cty.Value, at *site) string {
	address, _ := asText(v)
	host, portText, _ := net.SplitHostPort(address)
	if port, err := strconv.ParseUint(portText, 10, 16); err != nil || port == 0 || !printable(host) || strings.ContainsAny(host, " /") {
		at.must(`be a host and a port, such as "n1:22" or "[2001:db8::1]:22"`)
	}
	return address
}

func decodeURL(v cty.Value, at *site) fleet.Secret {
	text, _ := asText(v)
	if strings.TrimSpace(text) != text {
		at.must("not start or end with a space or a line break. trimspace() drops the line break that ends a file")
	} else if u, err := url.Parse(text); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		at.must(`be an http or https URL, such as "http://n1:8080/health"`)
	}
	return fleet.NewSecret(text)
}

func decodeStatus(v cty.Value, at *site) int {
	code, _ := at.asInt(v)
	if code < 100 || code > 599 {
		at.must("be an HTTP status from 100 to 599")
	}
	return code
}

func decodeCommand(v cty.Value, at *site) []string {
	command, _ := asList(v, asText)
	if len(command) == 0 || command[0] == "" {
		at.must(`be a list of a program and its arguments, such as ["test", "-e", "/run/ready"]. No shell splits it`)
	}
	return command
}
