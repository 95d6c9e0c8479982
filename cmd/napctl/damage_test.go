package main

import (
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var damages = flag.Int("damages", 30, "how many times TestADamagedSiteKeepsToWhatWasAccepted damages each site")

// Each input of this site keeps some node on, or says where the state is, or has a secret.
var (
	soundFiles = map[string]string{
		"nodes.hcl": `
node "files,held,leased,spare" {
  power "exec" {}
}
nodes "workers" {
  for_each  = { for row in csvdecode(file("workers.csv")) : row.name => row }
  watts     = each.value.watts
  run_needs = "files"
  power "exec" {}
}
node "always" {
  always_on = true
  wants     = "partner"
}
node "partner,role" {
  power "exec" {}
}`,
		"locked.hcl": `
variable "token" { sensitive = true }
locals {
  tokens = { byvariable = var.token, byfile = file("token.txt"), byliteral = "canary-byliteral" }
}
node "byvariable,byfile,byliteral" {
  power "exec" {
    on  = ["sh", "-c", "[ \"$TOKEN\" = canary-$0 ] && exec sh machine.sh on $0", each.name]
    env = { TOKEN = local.tokens[each.name] }
  }
}`,
		"demand.hcl": `
variable "workers" { default = 1 }
demand "work" { needs = at_least(var.workers, "w[1-3]") }
demand "role" { needs = env("ROLE", "files") }`,
		"settings.hcl": `settings { state_dir = "state" }`,
		"workers.csv":  "name,watts\nw1,100\nw2,200\nw3,300\n",
		"token.txt":    "canary-byfile",
	}
	soundVariables = []string{"NAPCTL_VAR_workers=3", "ROLE=role", "NAPCTL_VAR_token=canary-byvariable"}
	// secretSources has, for each node that a new lease may name, the input that its secret is in.
	secretSources = map[string]string{"spare": "", "byvariable": "NAPCTL_VAR_token", "byfile": "token.txt", "byliteral": "locked.hcl"}
	keptNodes     = []string{"files", "held", "leased", "partner", "role", "w1", "w2", "w3"}
)

// damage spoils one or two inputs, and returns their names and a way to mend them.
func (s *site) damage(rng *rand.Rand) (damaged []string, mend func()) {
	env, texts := s.env, map[string]string{}
	inputs := slices.Concat(slices.Sorted(maps.Keys(soundFiles)), []string{"machines.hcl", "state/accepted.json"}, soundVariables)
	rng.Shuffle(len(inputs), func(i, j int) { inputs[i], inputs[j] = inputs[j], inputs[i] })
	inputs = inputs[:1+rng.IntN(2)]
	if rng.IntN(10) == 0 {
		// Without this file the others say where the state is, so it is the only one.
		inputs = []string{".napctl-state.json"}
	}
	for _, input := range inputs {
		name, _, isVariable := strings.Cut(input, "=")
		damaged = append(damaged, name)
		if isVariable {
			s.env = slices.DeleteFunc(slices.Clone(s.env), func(entry string) bool { return entry == input })
			continue
		}
		text, err := os.ReadFile(s.path(name))
		must(s.t, err)
		texts[name] = string(text)
		switch rng.IntN(4) {
		case 0:
			s.remove(name)
		case 1:
			s.touch(name)
		default:
			s.write(name, texts[name][:rng.IntN(len(text))])
		}
	}
	return damaged, func() {
		s.env = env
		for name, text := range texts {
			s.write(name, text)
		}
	}
}

func TestADamagedSiteKeepsToWhatWasAccepted(t *testing.T) {
	t.Parallel()
	for seed, runner := range []string{"cron", "daemon"} {
		t.Run(runner, func(t *testing.T) {
			t.Parallel()
			s, rng := siteFrom(t, "testdata/machines"), rand.New(rand.NewPCG(uint64(seed), 1))
			for name, text := range soundFiles {
				s.write(name, text)
			}
			s.env = slices.Concat(s.env, soundVariables)
			s.touch("held.on", "leased.on")
			s.run(0, "apply --auto-approve")
			s.run(0, "hold held")
			s.run(0, "request leased")
			s.run(0, "adopt --all")
			for round := range *damages {
				damageOnce(s, rng, runner == "daemon", round)
			}
		})
	}
}

func damageOnce(s *site, rng *rand.Rand, isManaged bool, round int) {
	var daemon *process
	// The daemon is either running when the damage is done, or starts after it.
	if isManaged && rng.IntN(2) == 0 {
		daemon = s.manage("--interval 200ms")
	}
	damaged, mend := s.damage(rng)
	defer func() {
		if s.t.Failed() {
			s.t.Logf("round %d damaged %q", round, damaged)
		}
	}()
	if daemon != nil {
		daemon.signal(syscall.SIGHUP).awaitText("msg=reloaded")
	} else if isManaged {
		daemon = s.manage("--interval 200ms")
	}
	settle := func(what string, holds func() bool) {
		if !isManaged {
			s.run(0, "reconcile")
		}
		await(s.t, what, holds)
	}
	leasable := slices.DeleteFunc(slices.Sorted(maps.Keys(secretSources)), func(node string) bool { return slices.Contains(damaged, secretSources[node]) })
	node := leasable[rng.IntN(len(leasable))]
	s.touch("log")
	s.run(0, "request "+node)
	settle("the start of "+node, func() bool { return slices.Contains(s.lines("log"), "end on "+node) })
	s.run(0, "release "+node)
	settle("the stop of "+node, func() bool { return slices.Contains(s.lines("log"), "end off "+node) })
	if daemon != nil {
		daemon.signal(syscall.SIGTERM).wantExit(0)
	}
	s.wantLog("begin on "+node, "end on "+node, "begin off "+node, "end off "+node)
	for _, kept := range keptNodes {
		_, err := os.Stat(s.path(kept + ".on"))
		must(s.t, err)
	}
	mend()
}
