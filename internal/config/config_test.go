package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/pacing"
)

func TestEveryAttributeReachesTheNode(t *testing.T) {
	site := mustLoad(t, source(t, `
provider "bmc" {
  address  = "bmc-${each.name}"
  password = "hunter2"
  port     = 623
  secure   = true
}
node "head" { always_on = true }
node "pdu" { always_on = true }
node "r[1-2]n[09-10]" {
  watts         = 250.1254
  standby_watts = "5"
  capacity      = { cores = 64, memory_gb = 0.5 }
  tags          = ["gpu", "rack${each.numbers[0]}", "gpu"]
  powered_by    = "pdu"
  run_needs     = "head"
  on_needs      = "pdu"
  start_takes   = "1d1h30m"
  stop_takes    = "90s"
  power "bmc" {
    port   = 1000 + each.index
    secure = null
    delay  = "2d"
    args   = ["-n", each.number]
    codes  = [1, "3"]
    env    = { SLOT = each.index }
    via    = "head"
  }
  ready "tcp" { address = "${each.name}:22" }
  ready "http" {
    url     = "https://${each.name}/up"
    status  = 204
    ca_file = "ca.pem"
    timeout = "1s"
  }
  idle "exec" {
    command = ["idle", each.name]
    env     = { A = "b" }
    stdin   = "c"
  }
}
limit "inrush" {
  nodes        = ["r2n10", tagged("rack1"), "r1n09"]
  max_starting = 4
  max_stopping = 2
  stagger      = "2s"
}`))
	head, pdu := fleet.Of(0), fleet.Of(1)
	through := func(first *fleet.Need) *fleet.Need { return fleet.AllOf(first.Part(), head[0]) }
	want := &fleet.Node{
		Name: "r2n09", Watts: 250_125, StandbyWatts: 5000,
		Capacity:   map[string]int64{"cores": 64_000, "memory_gb": 500},
		Tags:       []string{"gpu", "rack2"},
		PoweredBy:  fleet.AllOf(pdu...),
		RunNeeds:   fleet.AllOf(fleet.AllOf(pdu...).Part(), fleet.AllOf(head...).Part()),
		OnNeeds:    through(fleet.AllOf(pdu...)),
		OffNeeds:   fleet.AllOf(head...),
		StartTakes: 25*time.Hour + 30*time.Minute, StopTakes: 90 * time.Second, Timeout: 51 * time.Hour,
		Devices: []fleet.Device{{
			Node: "r2n09", Kind: "bmc",
			Settings: fleet.Settings{
				"address": {Text: "bmc-r2n09"}, "password": {Secret: fleet.NewSecret("hunter2")},
				"port": {Int: 1002}, "secure": {Bool: true}, "delay": {Duration: 48 * time.Hour},
				"args": {TextList: []string{"-n", "9"}}, "codes": {IntList: []int{1, 3}},
				"env": {SecretMap: map[string]fleet.Secret{"SLOT": fleet.NewSecret("2")}}, "via": {Text: "head"},
			},
			DeviceInfo: fleet.DeviceInfo{Identity: "bmc-r2n09", Operations: []fleet.Operation{fleet.PowerOn, fleet.Shutdown}, Needs: []string{"head"}},
		}},
		Ready: []fleet.Check{
			{Kind: fleet.CheckTCP, Timeout: 5 * time.Second, Address: "r2n09:22"},
			{Kind: fleet.CheckHTTP, Timeout: time.Second, URL: fleet.NewSecret("https://r2n09/up"), Status: 204, CAFile: "ca.pem"},
		},
		Idle: []fleet.Check{{
			Kind: fleet.CheckExec, Timeout: 30 * time.Second, Command: []string{"idle", "r2n09"},
			Env: map[string]fleet.Secret{"A": fleet.NewSecret("b")}, Stdin: fleet.NewSecret("c"),
		}},
	}
	if got := node(t, site, "r2n09"); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if got, want := node(t, site, "head"), (&fleet.Node{Name: "head", AlwaysOn: true, Timeout: 10 * time.Minute}); !reflect.DeepEqual(got, want) {
		t.Errorf("head is %+v", got)
	}
	limits := []pacing.Limit{{Name: "inrush", Nodes: []fleet.NodeID{2, 3, 5}, MaxStarting: 4, MaxStopping: 2, Stagger: 2 * time.Second}}
	if !reflect.DeepEqual(site.Limits, limits) || site.Warnings != nil {
		t.Errorf("limits are %+v, and warnings %v", site.Limits, site.Warnings)
	}
}

func TestForEach(t *testing.T) {
	for forEach, want := range map[string]string{
		`"n[10,2]"`:             "n2=1:n2 n10=0:n10",
		`["n10", "n[1-2]"]`:     "n1=1:n1 n2=2:n2 n10=0:n10",
		`toset(["n10", "n2"])`:  "n2=0:n2 n10=1:n10",
		`{ n10 = "x", n2 = 7 }`: "n2=0:7 n10=1:x",
		`tomap({ n1 = "x" })`:   "n1=0:x",
		`[]`:                    "",
		`jsondecode(file("j"))`: "n1=0:x",
		`{ for r in csvdecode(file("c")) : r.name => r.bmc }`: "n1=0:x n2=1:y",
		`[for n in tagged("t") : "${n}-ib"]`:                  "z-ib=0:z-ib",
	} {
		site := mustLoad(t, files{"j": `{"n1": "x"}`, "c": "\ufeffName;BMC\r\nn1;x\r\nn2;y\r\n", "main.hcl": `
node "z" {
  always_on = true
  tags      = ["t"]
}
nodes "all" {
  for_each = ` + forEach + `
  power "bmc" { address = "${each.name}=${each.index}:${each.value}" }
}`}.input(t))
		var got []string
		for _, n := range site.Fleet.Nodes {
			if n.Name != "z" {
				got = append(got, n.Devices[0].Identity)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gave %v, want %s", forEach, got, want)
		}
	}
}

// Values are shared between nodes for speed, and one node must never get another's.
func TestSharingNeverMixesNodesUp(t *testing.T) {
	site := mustLoad(t, source(t, `
locals { picks = ["s0", "s1", "s2"] }
provider "bmc" { port = each.value.a }
node "s[0-2]" { always_on = true }
nodes "n" {
  for_each  = { for i in range(36) : "n${i}" => { a = i % 3, b = floor(i / 3) % 3, list = ["s${i % 2}"] } }
  watts     = each.value.a * 10 + each.value.b
  run_needs = each.index % 2 == 0 ? local.picks[each.value.a] : "s${each.value.b}"
  on_needs  = [for i, s in local.picks : s if i == each.value.b]
  off_needs = each.value.list[*]
  power "bmc" { address = each.name }
}`))
	for i := range 36 {
		n := node(t, site, fmt.Sprint("n", i))
		a, b := i%3, i/3%3
		got := fmt.Sprint(n.Watts, n.Devices[0].Settings.Get("port").Int, " ",
			render(site.Fleet, n.RunNeeds), render(site.Fleet, n.OnNeeds), render(site.Fleet, n.OffNeeds))
		if want := fmt.Sprintf("%d %d 1(s%d)1(s%d)1(s%d)", (a*10+b)*1000, a, []int{a, b}[i%2], b, i%2); got != want {
			t.Errorf("%s is %s, want %s", n.Name, got, want)
		}
	}
}

// meanTheSame compares two sites, apart from what they were read from.
func meanTheSame(a, b *config.Site) bool {
	for field, value := range reflect.ValueOf(*a).Fields() {
		if field.IsExported() && field.Name != "Secrets" && !reflect.DeepEqual(value.Interface(), reflect.ValueOf(*b).FieldByIndex(field.Index).Interface()) {
			return false
		}
	}
	return true
}

func TestOrderDoesNotMatter(t *testing.T) {
	blocks := []string{
		`locals { a = any_of(local.b) }`, `locals { b = tagged("t") }`,
		"node \"n10\" {\n tags = [\"t\"]\n power \"plug\" {}\n}", "node \"n2\" {\n tags = [\"t\"]\n power \"plug\" {}\n}",
		`demand "d10" { needs = local.a }`, `demand "d2" { needs = "n2" }`,
		"limit \"a\" {\n nodes = \"n2\"\n stagger = \"1s\"\n}", "limit \"b\" {\n nodes = []\n stagger = \"1s\"\n}",
	}
	together := mustLoad(t, source(t, strings.Join(blocks, "\n")))
	apart := files{}
	for i, block := range blocks {
		apart[fmt.Sprint(9-i, ".hcl")] = block
	}
	if !meanTheSame(together, mustLoad(t, apart.input(t))) {
		t.Error("the sites differ")
	}
	if d := together.Demands[1]; d.Name != "d10" || render(together.Fleet, d.Needs) != "1(n2 n10)" {
		t.Errorf("the last demand is %s: %s", d.Name, render(together.Fleet, d.Needs))
	}
}

func TestWarnings(t *testing.T) {
	site := mustLoad(t, source(t, `node "n[1-9]" {
  force_after = "5m"
  power "bmc" { address = each.name }
}
node "cuts" {
  force_after = "5m"
  power "plug" {}
}
limit "l" { nodes = "n1" }`))
	const want = `main.hcl:2:3: warning: force_after has no effect: This bmc device cannot cut power, so a stop is never forced. Remove force_after.
main.hcl:9:1: warning: Limit has no effect: It names nodes and no limit. Set max_starting, max_stopping, stagger or max_stops.`
	if got := site.Warnings.Error(); got != want || node(t, site, "cuts").ForceAfter != 5*time.Minute {
		t.Errorf("got %s", got)
	}
}

func TestEmptyInventoryIsAWarning(t *testing.T) {
	site := mustLoad(t, source(t, `nodes "n" { for_each = { for row in csvdecode("name,watts") : row.name => row } }`))
	if got := site.Warnings.Error(); !strings.HasPrefix(got, "main.hcl:1:1: warning: No nodes") {
		t.Errorf("got %s", got)
	}
}

// A large file is parsed in pieces, and what looks like the end of a block may not be.
func TestLargeFileIsCutOnlyBetweenBlocks(t *testing.T) {
	var text strings.Builder
	const count, lines = 600, 15
	for i := range count {
		fmt.Fprintf(&text, "/*\n}\nnode \"x\" {\n}\n*/\nnode \"n%d\" {\npower \"bmc\" {\naddress = each.name\npassword = <<E\n{\n}\nE\n}\n}\n\n", i)
	}
	site := mustLoad(t, source(t, text.String()))
	for _, n := range site.Fleet.Nodes {
		if got := n.Devices[0].Settings.Get("password").Secret.Reveal(); got != "{\n}\n" {
			t.Fatalf("%s has %q", n.Name, got)
		}
	}
	if len(site.Fleet.Nodes) != count {
		t.Errorf("there are %d nodes", len(site.Fleet.Nodes))
	}
	expectErrors(t, source(t, text.String()+`demand "d" { needs = "nope" }`), fmt.Sprint(count*lines+1, ":22: Unknown node"))
}

func TestFiles(t *testing.T) {
	in := files{"b.hcl": "", "a.hcl": "", ".hidden.hcl": "", ".#a.hcl": "", "#a.hcl": "", "~$a.hcl": "", "a.hcl~": "", "a.txt": ""}.input(t)
	if err := os.Mkdir(filepath.Join(in.Dir, "dir.hcl"), 0o700); err != nil {
		t.Fatal(err)
	}
	got, err := config.Files(in.Dir)
	if want := []string{filepath.Join(in.Dir, "a.hcl"), filepath.Join(in.Dir, "b.hcl")}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	expectErrors(t, in, "No configuration: The directory")
	if err := os.Symlink("gone", filepath.Join(in.Dir, "c.hcl")); err != nil {
		t.Fatal(err)
	}
	expectErrors(t, in, "c.hcl: Cannot read the file: Reading it failed: no such file or directory.")
	expectErrors(t, config.Input{Dir: filepath.Join(in.Dir, "gone")}, "Cannot read the configuration")
}

func TestFormat(t *testing.T) {
	for text, want := range map[string]string{
		"node \"a\"{\nwatts=1 # one\n/* two */\nalways_on=true\n}\n": "node \"a\" {\n  watts = 1 # one\n  /* two */\n  always_on = true\n}\n",
		"\ufeffa=1\r\n":           "a = 1\r\n",
		"\xff\xfea\x00=\x001\x00": "a = 1",
		"a=<<E\n  x  ${ b }\nE\n": "a = <<E\n  x  ${b}\nE\n",
		"a=1 # caf\xe9\n":         "a = 1 # caf\xe9\n",
		"":                        "",
	} {
		if got, err := config.Format("f.hcl", []byte(text)); err != nil || string(got) != want {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"a {\n":                            "f.hcl:1:3: Unclosed configuration block",
		"# note\ra = 1\r":                  "f.hcl:1:1: Invalid line ending",
		"a = " + strings.Repeat("(", 1000): "f.hcl:1:105: Nested too deeply",
	} {
		if got, err := config.Format("f.hcl", []byte(text)); got != nil || err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.20q gave %q, %v", text, got, err)
		}
	}
}

func TestAFractionIsNoWholeNumber(t *testing.T) {
	for block, complaint := range map[string]string{
		`steering { max_recycles = 2.5 }`:                  "max_recycles must be a whole number",
		"placement {\nhosts = []\nmax_migrations = 2.5\n}": "max_migrations must be a whole number",
		"node \"web\" {\npower \"sim\" {}\nready \"http\" {\nurl = \"http://localhost/\"\nstatus = 200.5\n}\n}": "status must be an HTTP status",
	} {
		if got := fmt.Sprint(mustFail(t, source(t, gpuNode+block))); !strings.Contains(got, complaint) {
			t.Errorf("%s gives %s", block, got)
		}
	}
}
