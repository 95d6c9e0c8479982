package nodes

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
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
)

// checkList is the ready blocks or the idle blocks of a group.
type checkList struct {
	blocks []func(*eval.Each) fleet.Check
	varies bool
	// last is the previous node's checks, which the next node shares unless they vary.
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

func (list *checkList) add(d *decode.Decoder, block *syntax.Block, kinds []string) {
	label, ok := d.Label(block, kinds[0])
	if !ok {
		return
	}
	if !slices.Contains(kinds, label) {
		d.ReportUnknown(block.Pos, "The "+block.Type+" block", "kind", label, kinds)
		return
	}
	kind := fleet.CheckKind(label)
	rules := checkKinds[kind]
	body := d.Check(block, decode.Schema{Attributes: rules.attributes}, "This "+label+" check")
	essential := body.Require(rules.attributes[0])
	address := addressType.Field(body, "address")
	target := decode.URL.Field(body, "url")
	httpStatus := statusType.Field(body, "status")
	caFile := decode.Text.Field(body, "ca_file")
	command := decode.Command.Field(body, "command")
	env := decode.SecretMap.Field(body, "env")
	stdin := decode.Secret.Field(body, "stdin")
	timeout := decode.PositiveDuration.Field(body, "timeout")
	warningPasses := decode.Bool.Field(body, "warning_passes")
	list.varies = list.varies || warningPasses.Varies() || address.Varies() || target.Varies() || httpStatus.Varies() || caFile.Varies() ||
		command.Varies() || env.Varies() || stdin.Varies() || timeout.Varies()

	list.blocks = append(list.blocks, func(each *eval.Each) fleet.Check {
		check := fleet.Check{
			Kind: kind, Status: httpStatus.Value(each), CAFile: caFile.Value(each),
			Env: env.Value(each), Stdin: stdin.Value(each), Timeout: timeout.Or(each, rules.timeout),
		}
		var status decode.Status
		switch kind {
		case fleet.CheckTCP:
			check.Address, status = address.Get(each)
		case fleet.CheckHTTP:
			check.URL, status = target.Get(each)
		case fleet.CheckNagios:
			// A service that is slow is up, but a node with some load is not idle.
			check.WarningPasses = warningPasses.Or(each, block.Type == "ready")
			check.Command, status = command.Get(each)
		case fleet.CheckExec:
			check.Command, status = command.Get(each)
		}
		if status == decode.Unset && essential != nil {
			d.Report.NodeErrorf(essential.Pos, each.Name, "Missing "+essential.Name, "%s must not be null. Give it a value.", essential.Name)
		}
		return check
	})
}

var addressType = decode.Checked(`be a host and a port, such as "n1:22" or "[2001:db8::1]:22"`, func(v cty.Value, _ *decode.Evaluation) (string, bool) {
	address, _ := decode.AsText(v)
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	return address, err == nil && port != 0 && decode.IsPrintable(host) && !strings.ContainsAny(host, " /")
})

var statusType = decode.IntBetween(100, 599, "an HTTP status from 100 to 599")
