package importer

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/util/textfile"
)

// costly matches what would make one run take seconds, or read a file elsewhere.
var costly = regexp.MustCompile(`(?is)-\s*\d{4}|\]\S*\[.*\]\S*\[.*\d{3}|include.*(/|\.\.)`)

// fuzzImport checks that an import gives its faults, or else a formatted configuration that line endings do not change.
// A run is slow, so fuzz with -fuzzminimizetime 1x.
func fuzzImport(f *testing.F, read func(path string) (*Result, error), seeds ...string) {
	for _, text := range seeds {
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "input.conf")
	f.Fuzz(func(t *testing.T, text string) {
		if costly.MatchString(text) {
			return
		}
		run := func(text string) (*Result, error) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return read(path)
		}
		result, err := run(text)
		if err != nil {
			if faults, _ := errors.AsType[Faults](err); len(faults) == 0 || len(faults) > maxFaults {
				t.Fatalf("the error is not 1 to %d faults: %v", maxFaults, err)
			}
			return
		}
		if formatted, err := config.Format("f", []byte(result.HCL)); err != nil || string(formatted) != result.HCL {
			t.Fatalf("it is not formatted: %v\n%s", err, result.HCL)
		}
		plain, _ := textfile.Decode([]byte(text))
		if again, err := run("\ufeff" + lineEnd.ReplaceAllString(string(plain), "\r\n")); err != nil || again.HCL != result.HCL {
			t.Fatalf("with CRLF it is %v, %v; want:\n%s", again, err, result.HCL)
		}
	})
}

var lineEnd = regexp.MustCompile(`\r{0,2}\n`)

func FuzzClusterNap(f *testing.F) {
	fuzzImport(f, func(path string) (*Result, error) { return ClusterNap(filepath.Dir(path)) }, `define node{
name: gate # the root
run_dependencies: gate }
define node{
name: n[8-10]
type: t
on_dependencies: gate | gate, gate
on_command: localhost, root, bmc!10.0.0.[8-10]!on
off_command: n[8-10], root, KEY=k halt 'a b' | \
  gate, ops, snmpset -v 2c -c s pdu .1.3.6.1.4.1.13742.4.1.2.2.1.3.[1-3] i 0
}
define_command {
name: bmc
command_line: ipmitool -I lanplus -H $ARG1$ -U "$ARG1" -P s power $ARG2
}
define type{ name: t
energy_coeff: 20 }
`)
}

func FuzzSlurm(f *testing.F) {
	fuzzImport(f, func(path string) (*Result, error) { return Slurm(path, "", BMCs{}) }, `SlurmctldHost=n1(a)
NodeName=DEFAULT Sockets=2 RealMemory=4096
NodeName=n[1-4] Gres=gpu:a:2 \
  Feature="x,y" # a comment
NodeSet=s Feature=x
PartitionName=p Nodes=s,ALL SuspendTime=60
SuspendExcNodes=n[2-4]:1
SuspendProgram=x
`)
}

func FuzzTopology(f *testing.F) {
	conf := filepath.Join(f.TempDir(), "slurm.conf")
	if err := os.WriteFile(conf, []byte("NodeName=n[1-4]\n"), 0o600); err != nil {
		f.Fatal(err)
	}
	fuzzImport(f, func(path string) (*Result, error) { return Slurm(conf, path, BMCs{}) },
		"SwitchName=s1 Nodes=n[1-2] LinkSpeed=1\nSwitchName=n1 Nodes=n[2-3]\nSwitchName=top Switches=s1,n1\n")
}

func FuzzBMCTable(f *testing.F) {
	conf := filepath.Join(f.TempDir(), "slurm.conf")
	if err := os.WriteFile(conf, []byte("NodeName=n[1-4]\n"), 0o600); err != nil {
		f.Fatal(err)
	}
	fuzzImport(f, func(path string) (*Result, error) { return Slurm(conf, "", BMCs{Pattern: "{name}-bmc", Table: path}) },
		"node,bmc,user,password\nn1,192.0.2.1/24,u,p\nN2.example,https://b2/,,\nx,[::1]:624,u,q\nn3,n/a,,\n")
}

func FuzzCSV(f *testing.F) {
	fuzzImport(f, CSV,
		"name,watts,ram,tags,needs,bmc,bmc user,always on\nsw,50,,,,,,yes\nn1,0.2 kW,64 GB,\"a,b\",sw,10.0.0.1,u,\nn2,200,,a,sw|n1,10.0.0.2,u,no\n",
		"Rack 1\n\nhost;pdu;outlet;pdu model;capacity x\nn1;p;1;apc;2,5\nn2;p;2;apc;\nn3;p;3;apc;\n")
}
