package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers/all"
)

// nodeLines returns some hundred NodeName lines. A DEFAULT line cannot be undone, so those come last.
func nodeLines() string {
	var lines strings.Builder
	count := 0
	node := func(keys string) {
		count++
		fmt.Fprintf(&lines, "NodeName=x%d NodeAddr=127.0.0.1 NodeHostname=localhost Port=%d %s\n", count, 18000+count, keys)
	}
	random := rand.New(rand.NewPCG(1, 2))
	someNodes := func(n int) {
		for range n {
			var keys []string
			for _, key := range []string{
				"CPUs=0|1|2|4|6|8|16|24|010|0x10", "Procs=2|8|12", "Boards=0|1|2", "Sockets=0|1|2|4", "SocketsPerBoard=0|1|2", "CoresPerSocket=0|2|4|6",
				"ThreadsPerCore=0|1|2", "RealMemory=1000|65536|64k|2K|0100", "State=UNKNOWN|DOWN|CLOUD|DRAIN|future|FUTURE",
				"Gres=gpu|gpu:2|gpu:a100|gpu:a100:4|gpu:a100:2,gpu:t4:1|gpu:1g.5gb:7|gpu:no_consume:2|nic:2|nic:1,gpu:3|gpu:0",
			} {
				if name, choices, _ := strings.Cut(key, "="); random.IntN(5) < 2 {
					values := strings.Split(choices, "|")
					spellings := []string{name, strings.ToLower(name), strings.ToUpper(name)}
					keys = append(keys, spellings[random.IntN(len(spellings))]+"="+values[random.IntN(len(values))])
				}
			}
			random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
			node(strings.Join(keys, " "))
		}
	}
	node("CPUs=16 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 Procs=8")
	node("CPUs=4 CPUs=8")
	someNodes(200)
	for _, defaults := range []string{
		"RealMemory=2048 Gres=gpu:1 Procs=4", "CoresPerSocket=4", "Sockets=2 State=FUTURE", "CPUs=16 State=UNKNOWN", "ThreadsPerCore=2 Boards=2", "SocketsPerBoard=2",
	} {
		lines.WriteString("nodename=default " + defaults + "\n")
		someNodes(40)
	}
	return lines.String()
}

func TestImportSlurmAgreesWithSlurmctld(t *testing.T) {
	t.Parallel()
	if !peer.Isolate(t, builtVariable+"="+binary) {
		return
	}
	slurm := peer.StartSlurm(t, "GresTypes=gpu,nic\nPrivateData=cloud\n"+peer.SlurmNodes("n", 1, 17000, "")+nodeLines(), "")
	s := newBareSite(t, "")
	s.imported("slurm " + slurm.Conf)
	in := config.Input{Dir: s.dir}
	for _, kind := range all.Kinds() {
		in.Kinds = append(in.Kinds, kind.ProviderKind)
	}
	imported, err := config.Load(in)
	must(t, err)

	compared := 0
	// The listing has Slurm's remarks on the file too.
	for _, line := range regexp.MustCompile(`(?m)^NodeName=.*`).FindAllString(slurm.Run("scontrol", "--oneliner", "show", "nodes"), -1) {
		field := func(name string) string {
			return regexp.MustCompile(`\b` + name + `=(\S*)`).FindStringSubmatch(line)[1]
		}
		id, found := imported.Fleet.Lookup(field("NodeName"))
		if isFuture := strings.HasPrefix(field("State"), "FUTURE"); found == isFuture {
			t.Errorf("imported is %v for %s", found, line)
		}
		if !found {
			continue
		}
		compared++
		cpus, _ := strconv.ParseInt(field("CPUTot"), 10, 64)
		megabytes, _ := strconv.ParseInt(field("RealMemory"), 10, 64)
		want := map[string]int64{"cores": 1000 * cpus, "memory_gb": 1000 * megabytes / 1024, "gpus": 1000 * gpusIn(field("Gres"))}
		for resource, amount := range want {
			if got := imported.Fleet.Nodes[id].Capacity[resource]; got != amount {
				t.Errorf("%s is %d thousandths, and not %d, for %s", resource, got, amount, line)
			}
		}
	}
	if compared != len(imported.Fleet.Nodes) || compared < 300 {
		t.Errorf("slurmctld has %d of the %d nodes", compared, len(imported.Fleet.Nodes))
	}
}

// gpusIn adds up the GPUs in a Gres as scontrol shows it.
func gpusIn(gres string) (gpus int64) {
	for entry := range strings.SplitSeq(gres, ",") {
		if strings.HasPrefix(entry, "gpu") {
			count, err := strconv.ParseInt(entry[strings.LastIndex(entry, ":")+1:], 10, 64)
			if err != nil {
				count = 1
			}
			gpus += count
		}
	}
	return gpus
}

func TestImportedBMCBlocksSwitchTheirOwnNodes(t *testing.T) {
	t.Parallel()
	first, second := peer.StartBMC(t, peer.BMCOptions{Password: "canary-one"}), peer.StartBMC(t, peer.BMCOptions{Password: "canary-two"})
	_, port, _ := strings.Cut(first.Address, ":")
	s := newSite(t, "")
	// The first node's number is its BMC's port.
	s.write("slurm.conf", "NodeName=a"+port+",b\n")
	s.write("bmcs.csv", fmt.Sprintf("Host;IPMI address;IPMI user;IPMI password\r\nb;%s;%s;%s\r\n", second.Address, second.Username, second.Password))
	imported := s.imported("slurm slurm.conf --bmc 127.0.0.1:{number} --bmc-table bmcs.csv", "canary")
	// There is no slurmctld to ask.
	nodes, _, _ := strings.Cut(imported.stdout.String(), `queue "slurm"`)
	s.write("main.hcl", nodes+`demand "test" { needs = "b" }`)
	s.env = append(s.env, "NAPCTL_VAR_bmc_user="+first.Username, "NAPCTL_VAR_bmc_password="+first.Password,
		"NAPCTL_VAR_bmc_user_2="+second.Username, "NAPCTL_VAR_bmc_password_2="+second.Password)
	s.run(0, "status").wantText("0 on, 2 off")
	s.run(0, "apply --auto-approve")
	wantEqual(t, "the power", []bool{first.Power(), second.Power()}, []bool{false, true})
	s.wantNoLeak(first.Password)
}
