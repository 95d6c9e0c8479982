package importer

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
)

var (
	dottedQuad = regexp.MustCompile(`[\w.]*\d\.\d+\.\d+\.\d[\w.]*`)
	octets     = regexp.MustCompile(`^0*(\d{1,3})\.0*(\d{1,3})\.0*(\d{1,3})\.0*(\d{1,3})$`)
	secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|community|auth`)
	// looksSecret is what suggests a credential in a command that is not understood.
	looksSecret = regexp.MustCompile(`(?i)(?:^|[\s'"])--?(?:[\w-]*(?:pass|pwd|secret|token|community)[\w-]*|[\w-]*(?:api|access)-?key[\w-]*)[\s=]|` +
		`(?:pass|pwd|secret|token|key|community)\w*['"]?[=:]|://[^/\s]*:[^/\s]*@|authorization:|\bsshpass(?:\s+-\w+)*\s+-p|\bsudo\s+-S|` +
		`\bcurl\b.*\s(?:-[a-z]*u|--user)|\bsnmp\w+\b.*\s-(?-i:[cAX])|\bipmitool\b.*\s-(?-i:[Pky])|\b(?:ipmi-?\w+|racadm|fence_\w+|ilorest)\b.*\s-(?-i:p)|` +
		`ctl_ec2_instance|\bAKIA[A-Z0-9]{16}`)
	// sshSwitch is an option such as StrictHostKeyChecking=no, which only sounds like a credential.
	sshSwitch = regexp.MustCompile(`\w+=(?:yes|no|accept-new)\b`)
)

// programsWithoutSecrets lists the programs that take no secret as an argument.
var programsWithoutSecrets = []string{"ssh", "shutdown", "poweroff", "halt"}

// unpadded takes the leading zeros out of IPv4 addresses.
func unpadded(s string) string {
	return dottedQuad.ReplaceAllStringFunc(s, func(quad string) string { return octets.ReplaceAllString(quad, "$1.$2.$3.$4") })
}

// describePower gives a node a block for each alternative, in order.
func (c *clusterNap) describePower(n *node, starts, stops []*command) {
	var drafts []powerDraft
	// A stop joins a start's block only where that keeps the stops in order.
	from := 0
	for _, cmd := range slices.Concat(starts, stops) {
		draft, ok := c.translate(cmd)
		if !ok {
			continue
		}
		if cmd.operation == "off" {
			c.checkStop(cmd)
			if i := slices.IndexFunc(drafts[from:], draft.joins); i >= 0 {
				drafts[from+i].does = append(drafts[from+i].does, draft.does...)
				drafts[from+i].commands, from = append(drafts[from+i].commands, cmd), from+i+1
				continue
			}
			from = len(drafts) + 1
		}
		draft.commands = []*command{cmd}
		drafts = append(drafts, draft)
	}
	if !slices.ContainsFunc(drafts, func(draft powerDraft) bool { return draft.kind != "exec" }) {
		n.power = append(n.power, &power{kind: "reported"})
		c.note(n.at, n.name, "ClusterNap has no status command, so this is unknown, and never switched, until `napctl mark` reports it: "+
			`replace power "reported" with a block that reads it, such as power "tcp"`)
	}
	offered := map[string]bool{}
	for _, draft := range drafts {
		block := draft.block()
		n.power = append(n.power, block)
		for i, cmd := range draft.commands {
			cmd.block, offered[draft.does[i].name] = block, true
		}
	}
	if offered["off"] && offered["cut"] {
		c.note(stops[0].at, n.name, "one alternative cuts the power, which napctl does only after force_after: set that to allow it")
	}
}

// checkStop warns of one command for two nodes, which the loader cannot see in an exec block.
func (c *clusterNap) checkStop(cmd *command) {
	key := cmd.host + " " + cmd.line
	if first := c.nodeByOffCommand[key]; first == "" {
		c.nodeByOffCommand[key] = cmd.node.name
	} else if first != cmd.node.name {
		c.note(cmd.at, cmd.node.name, "the off_command is the same as that of %s, so it may switch off the wrong machine: check both", first)
	}
}

// powerDraft is a power block that may still gain a second command.
type powerDraft struct {
	power
	// does holds "on", "off" or "cut" for each of the commands, with the arguments if the kind is exec.
	does     []attribute
	commands []*command
}

func (draft powerDraft) joins(start powerDraft) bool {
	return draft.kind == start.kind && slices.EqualFunc(draft.attributes, start.attributes, attribute.equal)
}

func (draft powerDraft) block() *power {
	switch {
	case draft.kind == "exec":
		draft.attributes = slices.Concat(draft.does, draft.attributes)
	case len(draft.commands) == 1:
		draft.set("use", list(collect.Map([]string{"status", draft.commands[0].operation}, literal)))
	}
	return &draft.power
}

// translate returns a power block that runs a command, or else notes why there is none.
func (c *clusterNap) translate(cmd *command) (powerDraft, bool) {
	name, local := cmd.node.name, cmd.host == "localhost" && (c.byName[cmd.host] == nil || c.isRoot(cmd.host))
	switch {
	case cmd.doesNothing():
		c.note(cmd.at, name, "an %s_command that does nothing is not carried over", cmd.operation)
		return powerDraft{}, false
	case !local && c.byName[cmd.host] == nil:
		c.note(cmd.at, name, "an %s_command is not carried over, since its host is not a defined node: define the host", cmd.operation)
		return powerDraft{}, false
	}
	// 10.0.0.010 is 10.0.0.8 to ssh and ipmitool, and that is another machine.
	if plain := unpadded(cmd.line); plain != cmd.line {
		c.note(cmd.at, name, "leading zeros, which programs read as octal, are taken out of an IPv4 address: check that .010 means .10")
		cmd.line, cmd.words = plain, nil
		cmd.split()
	}
	t := translation{site: c.site, command: cmd, local: local, action: cmd.operation, args: slices.Clone(cmd.words)}
	if !cmd.needsShell {
		t.takeAssignments()
		native := t.recognise()
		if native != nil {
			return powerDraft{power: *native, does: []attribute{{name: t.action}}}, true
		}
	} else {
		t.args = []string{"sh", "-c", cmd.line}
	}
	if looksSecret.MatchString(sshSwitch.ReplaceAllString(strings.Join(t.args, " "), "")) {
		c.withhold(cmd)
		return powerDraft{}, false
	}
	if !t.understood {
		if !cmd.needsShell {
			cmd.words = slices.Concat(t.args, t.plainEnv)
		}
		c.opaque = append(c.opaque, cmd)
	}
	arguments := list(collect.Map(t.args, text))
	if t.wrapper != "" {
		arguments = joined("concat(", ", ", ")", []expr{code(t.wrapper), arguments})
	}
	draft := powerDraft{power: power{kind: "exec"}, does: []attribute{{t.action, arguments}}}
	if len(t.env) > 0 {
		draft.set("env", joined("{ ", ", ", " }", t.env))
	}
	if t.stdin != "" {
		draft.set("stdin", code(`"`+t.stdin+`"`))
	}
	if !local {
		draft.set("via", text(cmd.host))
		draft.setIfGiven("via_user", cmd.user)
	} else {
		c.note(cmd.at, name, "the command on localhost now runs as whoever runs napctl, in the configuration's directory")
	}
	return draft, true
}

func (c *clusterNap) withhold(cmd *command) {
	c.note(cmd.at, cmd.node.name, "an %s_command is not carried over, since it seems to hold a secret that would show in its arguments: "+
		`write a power "exec" block that passes it in env or stdin`, cmd.operation)
}

// withholdKnownSecrets takes out the opaque commands that repeat a secret found in another.
func (c *clusterNap) withholdKnownSecrets() {
	known := map[string]bool{}
	for key := range c.secrets {
		known[key[1]] = true
	}
	delete(known, "")
	for _, cmd := range c.opaque {
		parts := strings.FieldsFunc(strings.Join(cmd.words, " "), func(r rune) bool { return strings.ContainsRune(` =:,;&|()'"`, r) })
		if !slices.ContainsFunc(slices.Concat(cmd.words, parts), func(word string) bool { return known[word] }) {
			if cmd.needsShell || !slices.Contains(programsWithoutSecrets, path.Base(cmd.words[0])) {
				c.note(cmd.written, "", "this command is carried over as it stands: check that no argument is a secret")
			}
			continue
		}
		c.withhold(cmd)
		block := cmd.block
		block.attributes = slices.DeleteFunc(block.attributes, func(a attribute) bool { return a.name == cmd.operation })
		if !slices.ContainsFunc(block.attributes, func(a attribute) bool { return a.name == "on" || a.name == "off" || a.name == "cut" }) {
			cmd.node.power = slices.DeleteFunc(cmd.node.power, func(p *power) bool { return p == block })
		}
	}
}
