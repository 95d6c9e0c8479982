package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/internal/util/collect"
)

// randomOptions returns sbatch's options for a job, which Slurm may refuse.
func randomOptions(rng *rand.Rand) (options []string) {
	for _, choices := range [][]string{
		{"-n 1", "-n 3", "-n 9", "-N 2", "-N 2-4", "-N 3 --ntasks-per-node=2", "-n 2 -c 3", "-N 2 -n 10", "--mincpus=6", "-n 3 --threads-per-core=1"},
		{"", "", "--mem=6G", "--mem=20G", "--mem-per-cpu=3G", "--mem-per-cpu=9G"},
		{"", "", "", "--gres=gpu:1", "--gres=gpu:a100:2", "--gpus=3", "--gpus=t4:1", "--gpus-per-task=1", "--gpus=2 --cpus-per-gpu=3", "--gres=fpga", "--tmp=50G"},
		{"", "", "", "-C ib", "-C old|new&rack1", "-C old&ib|rack1", "-C (old|new)&ib", "-C [rack1|rack2]", "-C [old*1&new*1]", "-C ib*1"},
		{"", "", "", "--exclusive", "-w b2", "-x a[1-3],m1"},
	} {
		options = append(options, strings.Fields(choices[rng.IntN(len(choices))])...)
	}
	return options
}

// Slurm itself is the oracle: it says whether a job could start if all other nodes were excluded.
func TestSlurmAgreesThatTheNodesWokenForAJobSuffice(t *testing.T) {
	t.Parallel()
	if !peer.Isolate(t, builtVariable+"="+binary) {
		return
	}
	config, conf := hpcFiles("power \"sim\" {}")
	s := newBareSite(t, config+`variable "path" { default = "`+filepath.Dir(peer.Program(t, "squeue"))+`" }
queue "slurm" {
  nodes = "`+hpcHosts+`"
  path  = var.path
}`)
	slurm := peer.StartSlurm(t, conf, hpcGres)
	s.env = append(s.env, "SLURM_CONF="+slurm.Conf, "SQUEUE_USERS=nobody", "SQUEUE_STATES=running", "SINFO_PARTITION=none")
	// These stand for a Slurm that has no JSON.
	must(t, os.Mkdir(s.path("old"), 0o700))
	for _, name := range []string{"scontrol", "sinfo", "squeue"} {
		script := fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *--json*) echo \"unrecognized option '--json'\" >&2; exit 1;; esac\nexec %s \"$@\"\n", peer.Program(t, name))
		must(t, os.WriteFile(s.path("old/"+name), []byte(script), 0o700))
	}
	for _, name := range hostsOf(t, hpcHosts) {
		slurm.Attach(name, func() bool { return true })
	}
	awaitIdle := func() {
		await(t, "the nodes to register", func() bool {
			time.Sleep(time.Second)
			return slurm.Run("sinfo", "-h", "-o", "%T") == "idle"
		})
	}
	accepts := func(options []string, more ...string) bool {
		cmd := exec.Command("sbatch", slices.Concat(options, more, []string{"--wrap", "true"})...)
		cmd.Env = append(os.Environ(), "SLURM_CONF="+slurm.Conf)
		return cmd.Run() == nil
	}
	woken := func(flags string) (names []string) {
		plan := decode[struct{ Steps []struct{ Node string } }](s.start("plan --json " + flags).awaitEnd())
		return slices.Sorted(slices.Values(collect.Map(plan.Steps, func(step struct{ Node string }) string { return step.Node })))
	}

	awaitIdle()
	var jobs, nodes [][]string
	for rng := rand.New(rand.NewPCG(*slurmSeed, 2)); len(jobs) < max(*slurmJobs, 40); {
		if options := randomOptions(rng); accepts(options, "--test-only") && accepts(options, "--begin=now+1hour") {
			jobs = append(jobs, options)
		}
	}
	// For napctl the nodes are off, so it drains them and the jobs wait.
	s.run(0, "apply")
	for _, options := range jobs {
		slurm.Run("scancel", "--partition=batch")
		slurm.Run("sbatch", append(options, "--wrap", "true")...)
		nodes = append(nodes, woken(""))
		wantEqual(t, fmt.Sprint("the nodes for ", options, " without JSON"), woken("--var path=old"), nodes[len(nodes)-1])
	}
	slurm.Run("scancel", "--partition=batch")
	slurm.Run("scontrol", "update", "nodename="+hpcHosts, "state=resume")
	awaitIdle()
	for i, options := range jobs {
		others := slices.DeleteFunc(hostsOf(t, hpcHosts), func(name string) bool { return slices.Contains(nodes[i], name) })
		if len(others) > 0 && !accepts(options, "--test-only", "-x", fleet.FoldHosts(others)) {
			t.Errorf("%v cannot run on %v", options, nodes[i])
		}
	}
}
