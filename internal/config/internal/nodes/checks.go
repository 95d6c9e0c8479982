package nodes

import (
	"math"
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
	"github.com/napctl/napctl/internal/util/ssh"
)

var (
	readyKinds = []string{"tcp", "http", "exec", "nagios"}
	idleKinds  = []string{"exec", "nagios", "ssh"}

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

// blockList is the blocks of one type in a group, such as its ready blocks.
type blockList[T any] struct {
	blocks []func(*eval.Each) T
	varies bool
	// last is the previous node's values, which the next node shares unless they vary.
	last []T
}

func (list *blockList[T]) get(each *eval.Each) []T {
	if list.last == nil || list.varies {
		list.last = nil
		for _, decode := range list.blocks {
			list.last = append(list.last, decode(each))
		}
	}
	return list.last
}

// checkList is the ready blocks or the idle blocks of a group.
type checkList struct{ blockList[fleet.Check] }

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
	if kind == fleet.CheckSSH {
		list.addSSH(d, block)
		return
	}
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

var sshCheckSchema = decode.Schema{Attributes: []string{
	"host", "user", "port", "ssh_config", "timeout", "ignore_users", "max_load", "max_gpu_percent", "max_gpu_processes",
}}

func (list *checkList) addSSH(d *decode.Decoder, block *syntax.Block) {
	// One busy thread makes a load of 1, and a GPU that only drives a display is used for a few percent.
	const defaultLoad, defaultGPUPercent, defaultTimeout = 0.5, 5, 30 * time.Second
	body := d.Check(block, sshCheckSchema, "This ssh check")
	host, user, port := sshNameType.Field(body, "host"), sshNameType.Field(body, "user"), portType.Field(body, "port")
	configFile, timeout := decode.Path.Field(body, "ssh_config"), decode.PositiveDuration.Field(body, "timeout")
	ignoredUsers, maxLoad := usersType.Field(body, "ignore_users"), loadType.Field(body, "max_load")
	maxGPUPercent, maxGPUProcesses := percentType.Field(body, "max_gpu_percent"), naturalType.Field(body, "max_gpu_processes")
	list.varies = true // The default host is the node's name.
	list.blocks = append(list.blocks, func(each *eval.Each) fleet.Check {
		check := &fleet.SSHCheck{
			Host: host.Or(each, each.Name), User: user.Value(each), Port: port.Value(each), ConfigFile: configFile.Value(each),
			IgnoredUsers: ignoredUsers.Value(each), MaxLoad: maxLoad.Or(each, defaultLoad),
			MaxGPUPercent: maxGPUPercent.Or(each, defaultGPUPercent), MaxGPUProcesses: maxGPUProcesses.Value(each),
		}
		if !ssh.IsName(check.Host) {
			d.Report.NodeErrorf(block.Pos, each.Name, "Missing host", "The node's name is not a name that ssh can log in to. Set host.")
		}
		return fleet.Check{Kind: fleet.CheckSSH, Timeout: timeout.Or(each, defaultTimeout), SSH: check}
	})
}

var (
	sshNameType = decode.Checked(`be a name or an address of letters, digits and any of "._-:@%"`, func(v cty.Value, _ *decode.Evaluation) (string, bool) {
		name, _ := decode.AsText(v)
		return name, ssh.IsName(name)
	})
	usersType = decode.Checked(`be a list of user names, such as ["gdm"]`, func(v cty.Value, _ *decode.Evaluation) ([]string, bool) {
		return decode.AsTexts(v)
	})
	portType    = decode.IntBetween(1, math.MaxUint16, "a port from 1 to 65535")
	loadType    = decode.Number(0, 1e6, "a load average from 0 to 1000000, such as 0.5")
	percentType = decode.IntBetween(0, 100, "a whole number from 0 to 100")
	naturalType = decode.IntBetween(0, math.MaxInt, "a whole number, 0 or more")
)

var addressType = decode.Checked(`be a host and a port, such as "n1:22" or "[2001:db8::1]:22"`, func(v cty.Value, _ *decode.Evaluation) (string, bool) {
	address, _ := decode.AsText(v)
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	return address, err == nil && port != 0 && decode.IsPrintable(host) && !strings.ContainsAny(host, " /")
})

var statusType = decode.IntBetween(100, 599, "an HTTP status from 100 to 599")
