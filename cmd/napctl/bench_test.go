package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

// BenchmarkStatus reads 100 BMCs, of which the last 40 are on. Each ratio is
// the other tool's time over napctl's, so above 1 napctl is ahead.
func BenchmarkStatus(b *testing.B) {
	ipmipower := peer.Program(b, "ipmipower")
	var (
		bmcs            []*peer.BMC
		addresses, want []string
		config          string
	)
	for i := range 100 {
		bmc := peer.StartBMC(b, peer.BMCOptions{On: i >= 60})
		power := "off"
		if bmc.Power() {
			power = "on"
		}
		bmcs, addresses, want = append(bmcs, bmc), append(addresses, bmc.Address), append(want, power)
		config += fmt.Sprintf("node \"n%d\" {\n  power \"ipmi\" { address = %q }\n}\n", i, bmc.Address)
	}
	username, password := bmcs[0].Username, bmcs[0].Password
	s := newSite(b, config+fmt.Sprintf("provider \"ipmi\" {\n  username = %q\n  password = %q\n}\n", username, password))
	outputOf := func(cmd *exec.Cmd) string {
		output, err := cmd.Output()
		must(b, err)
		return string(output)
	}

	contenders := []struct {
		name string
		read func() (powers []string)
	}{
		{"napctl", func() (powers []string) {
			for _, node := range nodesOf(s.run(0, "status --json")) {
				powers = append(powers, node.Power)
			}
			return powers
		}},
		{"ipmitool", func() (powers []string) {
			for _, bmc := range bmcs {
				answer := outputOf(bmc.Ipmitool("chassis", "power", "status"))
				powers = append(powers, strings.TrimSpace(strings.TrimPrefix(answer, "Chassis Power is")))
			}
			return powers
		}},
		{"ipmipower", func() []string {
			return powersFromIpmipower(outputOf(exec.Command(ipmipower,
				"-D", "LAN_2_0", "-I", "3", "-l", "ADMIN", "-W", "opensesspriv",
				"-u", username, "-p", password, "-h", strings.Join(addresses, ","), "--stat")))
		}},
	}
	took := map[string]time.Duration{}
	round := func() {
		for _, contender := range contenders {
			began := time.Now()
			powers := contender.read()
			took[contender.name] += time.Since(began)
			wantEqual(b, "the answers of "+contender.name, powers, want)
		}
	}
	round() // To warm up.
	clear(took)
	for b.Loop() {
		round()
	}
	b.ReportMetric(0, "ns/op")
	for name, total := range took {
		b.ReportMetric(total.Seconds()/float64(b.N), name+"-s")
		if name != "napctl" {
			b.ReportMetric(float64(total)/float64(took["napctl"]), name+"/napctl")
		}
	}
}

// powersFromIpmipower sorts the answers, since ipmipower gives them in any order
// and without their ports. So only the numbers of on and off can be checked.
func powersFromIpmipower(output string) (powers []string) {
	for line := range strings.Lines(output) {
		_, power, _ := strings.Cut(strings.TrimSpace(line), ": ")
		powers = append(powers, power)
	}
	slices.Sort(powers)
	return powers
}

// BenchmarkApply starts 1,000 simulated nodes, in five levels that each need all
// of the one before. It reports the whole process's time over its plan's estimate.
func BenchmarkApply(b *testing.B) {
	const config = `
node "level[1-5]n[1-200]" {
  watts       = 100
  run_needs   = each.numbers[0] == 1 ? [] : ["level${each.numbers[0] - 1}n[1-200]"]
  start_takes = "1s"
  power "sim" { delay = "1s" }
}
demand "work" { needs = "level5n[1-200]" }`
	var took, estimate float64
	for b.Loop() {
		s := newSite(b, config)
		began := time.Now()
		apply := s.run(0, "apply --auto-approve --json")
		took += time.Since(began).Seconds()
		result := decode[struct {
			Results []struct{ Node string }
			Plan    struct {
				Estimate float64 `json:"estimated_seconds"`
			}
		}](apply)
		if len(result.Results) != 1000 || result.Plan.Estimate != 5 {
			b.Fatalf("%d steps were run, and estimated at %gs", len(result.Results), result.Plan.Estimate)
		}
		estimate += result.Plan.Estimate
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took/float64(b.N), "apply-s")
	b.ReportMetric(took/estimate, "apply/estimate")
}

// BenchmarkFirstPlan times the whole process on the README's example and on the site of
// `napctl init`, each with a state and with none, beside a process that only shows the version.
func BenchmarkFirstPlan(b *testing.B) {
	took := map[string]time.Duration{}
	timed := func(name string, s *site, args, want string) {
		began := time.Now()
		s.run(0, args).wantText(want)
		took[name] += time.Since(began)
	}
	for b.Loop() {
		cloko, starter := siteFrom(b, examplesDir+"/cloko"), siteFrom(b, b.TempDir())
		starter.run(0, "init")
		timed("version", cloko, "version", "napctl")
		for _, turn := range []string{"first", "again"} {
			timed("cloko-"+turn, cloko, "plan", "Plan: 4 on")
			timed("init-"+turn, starter, "plan", "+ on  switch")
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, total := range took {
		b.ReportMetric(1000*total.Seconds()/float64(b.N), name+"-ms")
	}
	b.ReportMetric(float64(took["cloko-first"])/float64(took["version"]), "cloko-first/version")
}
