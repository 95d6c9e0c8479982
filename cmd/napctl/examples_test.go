package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const examplesDir = "../../examples"

var exampleTests = map[string]func(*testing.T, string){
	"cloko": testCloko, "lab": testLab, "mixed-site": testMixedSite, "slurm": testSlurmExample, "home-lab": testHomeLab,
	"ec2-office-hours": testOfficeHours, "ups": testUPS, "thermal": testThermal, "managed": testManagedExample,
	"hpc-replay": testHPCReplay, "thesis-one-manager": testOneManager, "thesis-hierarchy": testHierarchy, "thesis-peers": testPeers,
	"vm-replay": testVMReplay, "steering": testSteeringExample,
	"learned": testLearnedExample, "vms": testVMsExample, "measured": testMeasuredExample, "custom-provider": testCustomProvider,
	"ci-runners": testCIRunners, "caps": testCapsExample,
}

func TestExamples(t *testing.T) {
	t.Parallel()
	entries, err := os.ReadDir(examplesDir)
	must(t, err)
	var folders []string
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, entry.Name())
		}
	}
	for _, name := range folders {
		if exampleTests[name] == nil {
			t.Errorf("no test runs examples/%s; add one to exampleTests", name)
		}
	}
	for name, test := range exampleTests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(examplesDir, name)
			siteFrom(t, dir).run(0, "fmt --check")
			test(t, dir)
		})
	}
}

// wantWaves checks the order of a run by its progress lines: all the nodes of
// a wave begin before any of them ends, and end before the next wave begins.
func wantWaves(apply *process, begins, ends string, waves ...[]string) {
	apply.t.Helper()
	var events []string
	for line := range strings.Lines(apply.stderr.String()) {
		events = append(events, strings.Join(strings.Fields(line)[:2], " "))
	}
	for _, wave := range waves {
		for _, turn := range []string{begins, ends} {
			var want []string
			for _, node := range wave {
				want = append(want, node+": "+turn)
			}
			n := min(len(want), len(events))
			wantEqual(apply.t, "the next events of\n"+apply.stderr.String(), slices.Sorted(slices.Values(events[:n])), want)
			events = events[n:]
		}
	}
	wantEqual(apply.t, "the events after the last wave", events, nil)
}

func testCloko(t *testing.T, dir string) {
	t.Run("from all off", func(t *testing.T) {
		t.Parallel()
		s := siteFrom(t, dir)
		s.run(2, "plan --detailed-exitcode").wantText("Plan: 4 on, 0 off, about 13m.")
		wantWaves(s.run(0, "apply --auto-approve"), "starting", "on",
			[]string{"raid", "switch"}, []string{"fileserver"}, []string{"cloko121"})
		s.wantOn("", "cloko121", "fileserver", "mgmt", "mgmt_switch", "raid", "switch")
		s.run(0, "plan --detailed-exitcode").wantText("No changes.")

		s.run(0, "plan --all-off").wantText("Plan: 0 on, 4 off, about 6m.")
		wantWaves(s.run(0, "apply --auto-approve --all-off"), "stopping", "off",
			[]string{"cloko121"}, []string{"fileserver"}, []string{"raid", "switch"})
		s.wantOn("", "mgmt", "mgmt_switch")
		s.run(0, "plan --detailed-exitcode --all-off")
	})
	t.Run("from all on", func(t *testing.T) {
		t.Parallel()
		const allOn = " --var initial=on"
		s := siteFrom(t, dir)
		for range 2 {
			s.run(0, "apply --auto-approve"+allOn).wantText("No changes.", "it would stop\ncloko[122-123], and save 760 W")
		}
		s.wantOn(allOn, "cloko121", "cloko122", "cloko123", "fileserver", "mgmt", "mgmt_switch", "raid", "switch")
		s.run(0, "adopt --all"+allOn)
		wantWaves(s.run(0, "apply --auto-approve"+allOn), "stopping", "off", []string{"cloko122", "cloko123"})
		s.wantOn(allOn, "cloko121", "fileserver", "mgmt", "mgmt_switch", "raid", "switch")
	})
}

// Its addresses are not on loopback, so it gets only commands that touch no device.
func testMixedSite(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.run(1, "validate").wantText("bmc_password", "pdu_auth_password", "pdu_priv_password")
	s.env = append(s.env, "NAPCTL_VAR_bmc_password=example",
		"NAPCTL_VAR_pdu_auth_password=example-auth", "NAPCTL_VAR_pdu_priv_password=example-priv")
	if validate := s.run(0, "validate"); validate.stderr.String() != "" {
		t.Errorf("there are warnings:\n%s", validate.stderr.String())
	}
	// One rack is filled, and the other's switch goes off with its workers.
	s.run(0, "plan --observed observed.json").wantText("Plan: 2 on, 3 off", "- cut  leaf", "-> 1.83 kW (proven minimum")
	s.run(0, "plan --observed observed.json --var cores=640 --var burst=1").wantText("Plan: 8 on, 0 off", "+ on  vpn", "+ on  burst")
}

// The manual runs the site itself. This runs the command line of its crontab.
func testLab(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.run(0, "apply --auto-approve --target switch")
	s.env = []string{}
	s.runScript("napctl.cron").wantExit(0).wantText("3 on, 0 off")
	s.awaitLine("napctl.prom", "napctl_last_run_exit_code 0")
}

// Their addresses are not on loopback either.
func testSlurmExample(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	// With no state, the script gets as far as the refusal, and no further. That takes no secret.
	s.runScript("napctl-resume", "r1n[01-02]").wantExit(1).wantText("no apply has ever run")
	s.write("bmc.secret", "example\n")
	s.write("pdu.secret", "example\n")
	s.write("job.json", `{"r2n07": "on"}`)
	s.run(0, "plan --observed job.json").wantText("Plan: 4 on, 0 off", "leaf2", "spine[1-2]")
}

func testHomeLab(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.write("off.json", "{}")
	const plan = "plan --observed off.json --var switch_community=example --at 2027-01-04T"
	s.run(0, plan+"03:00Z").wantText("+ on  nas", "Plan: 1 on")
	s.run(0, plan+"12:00Z").wantText("+ on  garden-ap", "Plan: 1 on")
}

// TestDiscovery runs it against moto, which no parallel test can.
func testOfficeHours(t *testing.T, dir string) {
	siteFrom(t, dir).run(0, "validate").wantText("0 nodes, 1 demand")
}

func testUPS(t *testing.T, dir string) {
	s := siteFrom(t, dir)
	s.run(0, "apply")
	progress := s.runScript("on-low-battery").wantExit(0).stderr.String()
	for _, pair := range [][2]string{{"guest1", "host1"}, {"guest4", "host2"}, {"host1", "storage"}, {"host2", "storage"}, {"storage", "switch"}} {
		if _, later, found := strings.Cut(progress, pair[0]+": off"); !found || !strings.Contains(later, pair[1]+": stopping") {
			t.Errorf("%s was not off before the stop of %s:\n%s", pair[0], pair[1], progress)
		}
	}
	s.wantOn("", "monitor")
}

// runScript runs the line of an example's script that calls napctl, and no other.
func (s *site) runScript(name string, args ...string) *process {
	s.t.Helper()
	_, line, _ := strings.Cut(strings.Join(s.lines(name), "\n"), "napctl -C /etc/napctl ")
	line, _, _ = strings.Cut(line, "\n")
	line, _, _ = strings.Cut(line, " 2>&1")
	return s.start(strings.NewReplacer("/etc/napctl", s.dir, "/var/lib/node_exporter", s.dir, `"$1"`, strings.Join(args, " ")).Replace(line))
}
