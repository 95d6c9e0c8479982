package importer

import (
	"cmp"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
)

// translation rewrites a command of a known program, so that its arguments hold no secret.
type translation struct {
	*site
	*command
	// local says that the command ran where napctl will. Only then can a native provider reach the same device.
	local bool
	// action is the operation, or "cut" for a stop that removes power.
	action     string
	args       []string
	understood bool
	env        []expr
	// plainEnv holds the values in env that are written out.
	plainEnv []string
	// wrapper and stdin are HCL.
	wrapper, stdin string
}

var (
	hostName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)
	hostPort   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?$`)
	outletOID  = regexp.MustCompile(`^\.?1\.3\.6\.1\.4\.1\.([\d.]+)\.0*([1-9]\d{0,3})$`)
	paddedOID  = regexp.MustCompile(`^(\S+\.)0+(\d+)$`)
	instanceID = regexp.MustCompile(`^i-[0-9a-f]+$`)
	regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
)

// outletModels holds, by the OID that switches their outlets, the models of the snmp provider and their values.
var outletModels = map[string]struct{ name, on, off string }{
	"318.1.1.12.3.3.1.1.4": {"apc", "1", "2"},
	"318.1.1.26.9.2.4.1.5": {"apc-rpdu2", "1", "2"},
	"3808.1.1.3.3.3.1.1.4": {"cyberpower", "1", "2"},
	"13742.4.1.2.2.1.3":    {"raritan-px", "1", "0"},
	"13742.6.4.1.2.1.2.1":  {"raritan-px2", "1", "0"},
}

// net-snmp takes a secret only as an argument or from a file, so this script writes its stdin to a private snmp.conf.
const snmpWrapper = `d=$(mktemp -d) && trap 'rm -r "$d"' EXIT && cat >"$d/snmp.conf" && SNMPCONFPATH="/etc/snmp:$HOME/.snmp:$d" "$@"`

func (t *translation) setEnv(name, stem, value string) {
	t.env = append(t.env, code(name+" = "+t.secret(t.at, stem, value)))
}

// takeAssignments moves the NAME=value words before the program to env.
func (t *translation) takeAssignments() {
	for ; len(t.args) > 1 && assignment.MatchString(t.args[0]); t.args = t.args[1:] {
		if name, value, _ := strings.Cut(t.args[0], "="); secretName.MatchString(name) {
			t.setEnv(name, strings.ToLower(name), value)
		} else {
			t.env = append(t.env, expr{literal(name).code + " = " + hole, []fill{{text: value}}})
			t.plainEnv = append(t.plainEnv, value)
		}
	}
}

// recognise returns a native block that does just what the command does. If there is none, it rewrites the command.
func (t *translation) recognise() *power {
	t.local = t.local && len(t.env) == 0
	switch path.Base(t.args[0]) {
	case "ipmitool":
		return t.ipmitool()
	case "snmpset":
		return t.snmpset()
	case "aws":
		return t.aws()
	case "ctl_ec2_instance.py":
		return t.ec2Plugin()
	case "sshpass":
		if len(t.args) > 3 && t.args[1] == "-p" {
			t.setEnv("SSHPASS", "ssh_password", t.args[2])
			t.args = slices.Concat(t.args[:1], []string{"-e"}, t.args[3:])
		}
	}
	return nil
}

// options splits the arguments as getopt does, where valued lists the letters that take a value.
// It takes the options whose letters are in secret out of the command.
func (t *translation) options(valued, secret string) (options map[string]string, operands []string) {
	options, kept := map[string]string{}, t.args[:1:1]
	for i := 1; i < len(t.args); i++ {
		arg, start := t.args[i], i
		switch {
		case len(arg) < 2 || arg[0] != '-':
			operands = append(operands, arg)
		case len(arg) == 2 && strings.Contains(valued, arg[1:]) && i+1 < len(t.args):
			i++
			options[arg[1:]] = t.args[i]
		default:
			options[arg[1:2]] = arg[2:]
		}
		if len(arg) < 2 || arg[0] != '-' || !strings.Contains(secret, arg[1:2]) {
			kept = append(kept, t.args[start:i+1]...)
		}
	}
	t.args, t.understood = kept, true
	return options, operands
}

func hasOnlyOptions(options map[string]string, letters string) bool {
	return strings.Trim(strings.Join(sortedKeys(options), ""), letters) == ""
}

func (t *translation) ipmitool() *power {
	options, operands := t.options("IHUPpCLkyfAoODRNSTtbBmldez", "Pk")
	verb := strings.TrimPrefix(strings.Join(operands, " "), "chassis ")
	if t.operation == "off" && (verb == "power off" || verb == "power down") {
		t.action = "cut"
	}
	password, hasPassword := options["P"]
	privilege := strings.ToLower(cmp.Or(options["L"], "administrator"))
	if t.local && hasOnlyOptions(options, "IHUPpCL") && options["I"] == "lanplus" && hostName.MatchString(options["H"]) && options["U"] != "" && password != "" &&
		slices.Contains([]string{"", "3", "17"}, options["C"]) && (privilege == "administrator" || privilege == "operator") &&
		verb == map[string]string{"on": "power on", "off": "power soft"}[t.operation] {
		p, address := &power{kind: "ipmi"}, options["H"]
		if options["p"] != "" {
			address = net.JoinHostPort(address, options["p"])
		}
		p.set("address", text(address))
		p.set("username", literal(options["U"]))
		p.set("password", code(t.secret(t.at, "bmc_password", password)))
		p.set("privilege", literal(privilege))
		if options["C"] != "" {
			p.set("cipher_suite", code(options["C"]))
		}
		return p
	}
	if key, hasKey := options["k"]; hasKey {
		t.setEnv("IPMI_KGKEY", "bmc_key", key)
		t.args = slices.Insert(t.args, 1, "-K")
	}
	if hasPassword {
		t.setEnv("IPMITOOL_PASSWORD", "bmc_password", password)
		t.args = slices.Insert(t.args, 1, "-E")
	}
	return nil
}

func (t *translation) snmpset() *power {
	options, operands := t.options("cvAXaxulneErtmMOILPZ", "cAX")
	if t.operation == "off" {
		t.action = "cut"
	}
	for i, arg := range t.args {
		if paddedOID.MatchString(arg) {
			t.args[i] = paddedOID.ReplaceAllString(arg, "$1$2")
			t.note(t.at, t.node.name, "leading zeros, which snmpset reads as octal, are taken out of the outlet's number: check that .010 means .10")
		}
	}
	if t.local && hasOnlyOptions(options, "cv") && options["c"] != "" && (options["v"] == "1" || options["v"] == "2c") &&
		len(operands) == 4 && hostPort.MatchString(operands[0]) && operands[2] == "i" {
		if oid := outletOID.FindStringSubmatch(operands[1]); oid != nil {
			if model, known := outletModels[oid[1]]; known && operands[3] == map[string]string{"on": model.on, "off": model.off}[t.operation] {
				p := &power{kind: "snmp"}
				p.set("address", text(operands[0]))
				p.set("version", literal(options["v"]))
				p.set("community", code(t.secret(t.at, "snmp_community", options["c"])))
				p.set("model", literal(model.name))
				p.set("outlet", integer(oid[2]))
				return p
			}
		}
	}
	for _, secret := range []struct{ letter, directive, stem string }{
		{"c", "defCommunity", "snmp_community"}, {"A", "defAuthPassphrase", "snmp_auth_password"}, {"X", "defPrivPassphrase", "snmp_priv_password"},
	} {
		if value, given := options[secret.letter]; given {
			t.stdin += secret.directive + " ${" + t.secret(t.at, secret.stem, value) + `}\n`
			t.wrapper = "local.with_snmp_conf"
		}
	}
	if t.wrapper != "" && len(t.before) == 0 {
		t.before = append(t.before, "locals {\n# Runs a net-snmp program with its input as snmp.conf, which keeps secrets out of its arguments.\n"+
			"with_snmp_conf = "+list(collect.Map([]string{"sh", "-c", snmpWrapper, "sh"}, literal)).code+"\n}")
	}
	return nil
}

var ec2Verbs = map[string]string{"on": "start-instances", "off": "stop-instances"}

func (t *translation) aws() *power {
	options := map[string]string{}
	var operands []string
	for i := 1; i < len(t.args); i++ {
		if slices.Contains([]string{"--instance-ids", "--region", "--profile"}, t.args[i]) && i+1 < len(t.args) {
			options[t.args[i][2:]] = t.args[i+1]
			i++
		} else {
			operands = append(operands, t.args[i])
		}
	}
	if !slices.Equal(operands, []string{"ec2", ec2Verbs[t.operation]}) {
		return nil
	}
	t.understood = true
	return t.instance(options["instance-ids"], options["region"], options["profile"])
}

// ec2Plugin translates ClusterNap's own script, which takes its keys only as arguments.
func (t *translation) ec2Plugin() *power {
	if len(t.args) != 6 || t.args[5] != t.operation {
		return nil
	}
	region, access, secret, id := t.args[1], t.args[2], t.args[3], t.args[4]
	if p := t.instance(id, region, ""); p != nil {
		t.note(t.at, t.node.name, "the AWS keys are not carried over: give them to napctl in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in a profile")
		return p
	}
	t.setEnv("AWS_ACCESS_KEY_ID", "aws_access_key", access)
	t.setEnv("AWS_SECRET_ACCESS_KEY", "aws_secret_key", secret)
	t.args, t.understood = []string{"aws", "ec2", ec2Verbs[t.operation], "--region", region, "--instance-ids", id}, true
	t.note(t.at, t.node.name, "ctl_ec2_instance.py takes keys as arguments, so the aws program stands in for it: install that where the command runs")
	if !instanceID.MatchString(id) || !regionName.MatchString(region) {
		t.note(t.at, t.node.name, "the region or the instance ID is not one that EC2 knows: correct it")
	}
	return nil
}

func (t *translation) instance(id, region, profile string) *power {
	if !t.local || !instanceID.MatchString(id) || region != "" && !regionName.MatchString(region) {
		return nil
	}
	p := &power{kind: "ec2"}
	p.set("instance_id", literal(id))
	p.setIfGiven("region", region)
	p.setIfGiven("profile", profile)
	t.note(t.at, t.node.name, "EC2 is now called with the credentials of whoever runs napctl")
	return p
}
