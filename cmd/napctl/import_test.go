package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// imported makes what an import prints the site's configuration, with a value for each variable.
func (s *site) imported(args string, secrets ...string) *process {
	s.t.Helper()
	p := s.run(0, "import "+args)
	for _, secret := range secrets {
		if strings.Contains(p.printed(), secret) {
			s.t.Fatalf("the import printed %q:\n%s", secret, p.printed())
		}
	}
	s.write("main.hcl", p.stdout.String())
	for _, variable := range regexp.MustCompile(`variable "(\w+)"`).FindAllStringSubmatch(p.stdout.String(), -1) {
		s.env = append(s.env, "NAPCTL_VAR_"+variable[1]+"=given-"+variable[1][:3])
	}
	s.run(0, "validate")
	s.run(0, "fmt --check")
	return p
}

// plannedSteps returns the steps that meet a demand, as "on n1". It touches no device.
func (s *site) plannedSteps(needs, observed string) (steps []string) {
	s.t.Helper()
	s.write("demand.hcl", `demand "test" { needs = `+needs+` }`)
	s.write("observed.json", observed)
	for _, step := range decode[struct {
		Steps []struct{ Action, Node string }
	}](s.run(0, "plan --json --observed observed.json")).Steps {
		if step.Action != "wait" {
			steps = append(steps, step.Action+" "+step.Node)
		}
	}
	return steps
}

// wantStages checks the steps, which may come in any order within a stage.
func wantStages(t *testing.T, steps []string, stages ...string) {
	t.Helper()
	got, want := slices.Clone(steps), []string(nil)
	for _, stage := range stages {
		start := len(want)
		want = append(want, strings.Split(stage, ", ")...)
		slices.Sort(want[start:])
		slices.Sort(got[min(start, len(got)):min(len(want), len(got))])
	}
	wantEqual(t, "the steps", got, want)
}

func publicFile(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(os.Getenv("NAPCTL_DATA"), name))
	must(t, err)
	if _, err := os.Stat(path); err != nil || os.Getenv("NAPCTL_DATA") == "" {
		t.Skip("NAPCTL_DATA does not lead to " + name)
	}
	return path
}

func TestImportClusterNapsExample(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	must(t, os.Symlink(publicFile(t, "clusternap"), s.path("old")))
	s.imported("clusternap old", "ipmi_pass", "comm_str").wantText("raid_YY: the off_command is the same as that of raid_XX")
	wantStages(t, s.plannedSteps(`"nodeA"`, `{"fsnode_AA": "on"}`),
		"on SW_ZZ", "on raid_XX, on raid_YY", "on fsnodeB", "on nodeA", "off fsnodeB", "off raid_XX, off raid_YY", "off SW_ZZ")
}

func TestImportTheThesisAppendix(t *testing.T) {
	t.Parallel()
	thesis, err := os.ReadFile(publicFile(t, "../papers/ganbat-2014-clusternap.md"))
	must(t, err)
	_, appendix, _ := strings.Cut(string(thesis), "A.2.1 Servers")
	appendix, _, _ = strings.Cut(appendix, "A.2.4 Other resources")
	var conf strings.Builder
	for i, part := range strings.Split(appendix, "```") {
		if i%2 == 1 {
			conf.WriteString(part)
		}
	}
	s := newSite(t, "")
	s.write("appendix.conf", conf.String())
	s.imported("clusternap .", "ipmi_password", "comm_str", "EC2-ACCESS-KEY", "EC2-SECRET-KEY").
		wantText(`node "worker[001-100]"`, `address = "10.0.0.${each.number}"`, "leading zeros")
	wantStages(t, s.plannedSteps(`"worker010"`, `{}`), "on switch_A", "on raid_A", "on master", "on worker010")
	wantStages(t, s.plannedSteps(`"ec2-instant"`, `{"ec2-instant": "on", "switch_A": "on", "raid_A": "on", "master": "on", "worker100": "on"}`),
		"off worker100", "off master", "off raid_A", "off switch_A")
}

func TestImportAPublicSlurmCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	must(t, os.Symlink(publicFile(t, "slurm/ubccr-medium-slurm.conf"), s.path("slurm.conf")))
	must(t, os.Symlink(publicFile(t, "slurm/ubccr-medium-topology.conf"), s.path("topology.conf")))
	s.imported("slurm slurm.conf").wantText("topology.conf:1: n[088-100]: not carried over", "topology.conf:2: m[097-100]: not carried over",
		"node \"gn[001-002]\" {\n  capacity  = { cores = 32, memory_gb = 182.617, gpus = 2 }", "{ cores = 40, memory_gb = 736.328 }")
	s.run(0, "validate").wantText("221 nodes") // 217, and four switches.

	// What the notes ask for, with simulated devices.
	s.write("main.hcl", strings.NewReplacer(`"reported"`, `"sim"`, "always_on = true", `power "sim" {}`).Replace(strings.Join(s.lines("main.hcl"), "\n")+"\n"))
	wantStages(t, s.plannedSteps(`tagged("debug")`, `{}`), "on TOP", "on IBN", "on gn001, on gn002")
}

// The programs are stand-ins in the site's directory, so nothing is sent anywhere.
func TestImportedCommandsGetTheirSecretsAndTheirText(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("old.conf", `
define node{
  name: shelf
  on_command: localhost, root, on!a"b'c ${HOME} $(touch hit); *
}
define command{
  name: on
  command_line: ./snmpset -v 2c -c canary $ARG1 "<$ARG1$>" '<$ARG1>'
}`)
	s.write("snmpset", "#!/bin/sh\nprintf '%s\\n' \"$@\" >arguments\ndir=${SNMPCONFPATH##*:}\necho $dir >private\ncat $dir/snmp.conf >log\nnapctl mark shelf on\n")
	must(t, os.Chmod(s.path("snmpset"), 0o700))
	s.imported("clusternap .", "canary")
	s.write("demand.hcl", `demand "test" { needs = "shelf" }`)
	s.run(0, "mark shelf off")
	s.run(0, "apply --auto-approve")

	const text = `a"b'c ${HOME} $(touch hit); *`
	wantEqual(t, "the arguments", s.lines("arguments"), []string{"-v", "2c", text, "<" + text + ">", "<" + text + ">"})
	s.wantLog("defCommunity given-snm")
	s.wantNoLeak("given-snm")
	if _, err := os.Stat(s.lines("private")[0]); err == nil {
		t.Error("the file with the community was left behind")
	}
}

func TestImportSpreadsheetsAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	const clean = "name,watts,needs,bmc_address,bmc_password\nn1,1250.5,,192.0.2.1,canary\nn2,90,n1,192.0.2.2,canary\n"
	s := newSite(t, "")
	s.write("nodes.csv", clean)
	want := s.imported("csv nodes.csv", "canary").wantText("watts = 1250.5").stdout.String()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	must(t, err)
	for form, content := range map[string]string{
		"a byte-order mark and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16 and tabs":            utf16,
		"semicolons":                 strings.NewReplacer(",", ";", "1250.5", "1 250,5").Replace(clean),
		"a title and empty rows":     "Room 2,,,,\n,,,,\n" + strings.ReplaceAll(clean, "\n", "\n,,,,\n\n"),
		"other headings":             strings.Replace(clean, "name,watts,needs,bmc_address,bmc_password", "Host Name,POWER (W),Depends on,iDRAC IP,IPMI password", 1),
		"units and exponents":        strings.NewReplacer("1250.5", "1.2505 kW", "90", "9.00E+01").Replace(clean),
	} {
		s.write("nodes.csv", content)
		if got := s.run(0, "import csv nodes.csv").stdout.String(); got != want {
			t.Errorf("with %s:\n%s\nwant:\n%s", form, got, want)
		}
	}
}

func TestImportRefusesWithTheLineAndTheCause(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	node := func(fields string) string { return "define node{\n" + fields + "\n}\n" }
	for _, c := range []struct{ format, content, want string }{
		{"csv", "name,watts\na,1.250\n", ":2: watts is 1.250, which could be thousands or a fraction"},
		{"csv", "name,watts\na,canary\n", ":2: watts is not a plain number"},
		{"csv", "name,ram\na,64\n", ":2: memory has no unit"},
		{"csv", "name,watts\na,1\nAverage,1\n", ":3: this row looks like a total"},
		{"csv", "name,watts\na,1\nTotal,1\n", ":3: this row looks like a total"},
		{"csv", "name,watts\na,1\na,2\n", ":3: a is already defined at in.conf:2"},
		{"csv", "name,always_on\na,maybe\n", ":2: always_on is neither yes nor no"},
		{"csv", "name,bmc\na,n/a\n", ":2: bmc_address holds a placeholder"},
		{"csv", "name,bmc\na,192.0.2.010\n", ":2: bmc_address has a number with leading zeros"},
		{"csv", "name,bmc\nn1,b1\nn2,b2\nn3,b3\nn4,b2\n", ":5: Two nodes on one device"},
		{"csv", "name,needs\na,\nb,c\n", ":3: Unknown node"},
		{"csv", "name,needs\na,b c|d\n", `:2: run_needs mixes a list with "|"`},
		{"csv", "name,pdu,outlet\na,p,1\n", ":2: a row with a PDU needs a pdu_model"},
		{"csv", "name,pdu,pdu model\na,p,apc\n", ":2: a row with a PDU needs an outlet"},
		{"csv", "name,hostname\na,b\n", `: the columns "name" and "hostname" both mean name`},
		{"csv", "a,canary\nb,c\n", `: no column is headed "name"`},
		{"csv", "name,watts\na,1,canary\n", ":2: this line has a cell in column 3"},
		{"csv", "PK\x03\x04", ": this is a workbook"},
		{"csv", "name\nn[1-100001]\n", ":2: there are more nodes than the limit"},
		{"slurm", "ClusterName=c\n", ": it defines no nodes"},
		{"slurm", "NodeName=a\nInclude in.conf\n", ":2: cannot follow this Include: in.conf: the file includes itself"},
		{"slurm", "NodeName=a\nInclude absent\n", ":2: cannot follow this Include"},
		{"slurm", "NodeName=a CPUs=many\n", ":1: cpus must be a whole number"},
		{"slurm", "NodeName=a[3-1]\n", ":1: NodeName: the range 3-1 is reversed"},
		{"slurm", "NodeName=a\nStoragePass canary\n", ":2: this line is not made of Key=Value"},
		{"clusternap", node("name: a\nrun_dependencies: b"), `:3: the dependency "b" is not a defined node`},
		{"clusternap", node("name: a\nrun_dependencies: b") + node("name: b\nrun_dependencies: a"), "ycle"},
		{"clusternap", node("name: a[1-3]\non_command: h, u, x![1-2]"), ":3: a bracket in on_command has 2 items, but the name has 3"},
		{"clusternap", node("name: a\non_command: a, u, x!canary"), ":3: the command x is not defined"},
		{"clusternap", node("name: a\non_command: a, u, x $ARG2 canary"), ":3: the command line at in.conf:3 uses $ARG2"},
		{"clusternap", node("name: a\non_command: a, u, x 'canary"), ":3: the command is empty, or has a quote that is not closed"},
		{"clusternap", node("name: a\non_command: canary"), `:3: each alternative of on_command must be "host, user, command"`},
		{"clusternap", node("name: a[1-99999999999999999999]"), ":2: there are more nodes than the limit"},
		{"clusternap", node("name: a[1-99999]\ntype: " + strings.Repeat("x", 2000)), ":1: written out, the input is larger than the limit"},
		{"clusternap", "define node{\nname: a\n", ":1: this definition is not closed"},
	} {
		s.write("in.conf", c.content)
		path := map[bool]string{true: ".", false: "in.conf"}[c.format == "clusternap"]
		if p := s.run(1, "import "+c.format+" "+path).wantText(c.want); p.stdout.String() != "" || strings.Contains(p.printed(), "canary") {
			t.Errorf("a refusal printed a result or a secret:\n%s", p.printed())
		}
	}
}
