package main

import (
	"bytes"
	encoding "encoding/binary"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// switchers is each command that can switch a node of behindSite.
var switchers = []string{
	"apply --auto-approve", "apply saved.plan", "reconcile", "request n2 --wait", "stop n1 --auto-approve",
	"restart n1 --auto-approve",
}

// behindSite has a start and a stop to make.
func behindSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, `
node "n[1-2]" {
  watts = 1
  power "exec" {}
}`)
	s.write("demand.hcl", `demand "work" { needs = "n1" }`)
	s.run(0, "apply --auto-approve")
	s.write("demand.hcl", `demand "work" { needs = "n2" }`)
	s.run(0, "plan --out saved.plan")
	s.remove("log")
	return s
}

func TestABadStateIsNamedAndOnlyAnEmergencySwitches(t *testing.T) {
	t.Parallel()
	const damaged, userVersionAt = "it is damaged", 60
	for name, test := range map[string]struct {
		spoil func([]byte) []byte
		want  string
	}{
		"empty":       {func([]byte) []byte { return nil }, damaged},
		"cut short":   {func(db []byte) []byte { return db[:len(db)/3] }, damaged},
		"overwritten": {func(db []byte) []byte { return bytes.Repeat([]byte("x"), len(db)) }, damaged},
		"one letter": {func(db []byte) []byte {
			return bytes.ReplaceAll(db, []byte(`"last_seen":"on"`), []byte(`"last_seen":"an"`))
		}, damaged},
		"newer": {func(db []byte) []byte {
			encoding.BigEndian.PutUint32(db[userVersionAt:], 1000)
			return db
		}, "it has format 1000, and this napctl reads up to"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := behindSite(t)
			db, err := os.ReadFile(s.path(".napctl/state.db"))
			must(t, err)
			s.write(".napctl/state.db", string(test.spoil(db)))
			for _, command := range switchers {
				s.run(1, command).wantText("state.db", test.want)
			}
			s.wantLog()
			s.run(0, "apply --all-off --emergency").wantText("goes on without the state", test.want)
			s.wantLog("begin off n1", "end off n1")
		})
	}
}

// onSmallDisk runs a shell script with the state on a file system of its own, which `fill` fills.
func (s *site) onSmallDisk(script string) string {
	s.t.Helper()
	unshare := peer.Program(s.t, "unshare")
	const mount = "mount -t tmpfs -o size=1m small .napctl"
	inNamespace := func(script string) ([]byte, error) {
		command := exec.Command(unshare, "--map-root-user", "--mount", "sh", "-c", script)
		command.Dir, command.Env = s.dir, s.env
		return command.CombinedOutput()
	}
	if output, err := inNamespace(mount); err != nil {
		peer.Missing(s.t, "unshare cannot mount a file system here: "+string(output))
	}
	s.write("fill", "cat /dev/zero >.napctl/filler 2>/dev/null")
	output, err := inNamespace("cp -r .napctl kept && " + mount + " && cp kept/* .napctl\n" + script)
	if err != nil {
		s.t.Fatalf("%v:\n%s", err, output)
	}
	return string(output)
}

func TestAFullDiskIsNamedAndNothingIsSwitched(t *testing.T) {
	t.Parallel()
	s := behindSite(t)
	s.write("demand.hcl", `demand "work" { needs = "n1" }`)
	script := `napctl apply && echo 'demand "work" { needs = "n2" }' >demand.hcl && sh fill` + "\n"
	for _, command := range switchers {
		script += "napctl " + command + "; echo exit $?\n"
	}
	output := s.onSmallDisk(script + "[ ! -e log ] && rm .napctl/filler && napctl apply saved.plan")
	if strings.Count(output, "the disk is full") != len(switchers) || strings.Count(output, "exit 1\n") != len(switchers) {
		t.Errorf("got:\n%s", output)
	}
	s.wantOn("", "n2")
}

func TestAnEmergencyOnAFullDiskLeavesAPause(t *testing.T) {
	t.Parallel()
	s := appliedSite(t, chain)
	output := s.onSmallDisk(`napctl apply && rm log && ! sh fill && napctl apply --all-off --emergency &&
rm .napctl/filler && napctl reconcile --verbose && cp log paused && napctl unpause && napctl reconcile`)
	if !strings.Contains(output, "the disk is full") || !strings.Contains(output, "paused by a run that could not write the state") {
		t.Errorf("got:\n%s", output)
	}
	down := s.lines("paused")
	wantEqual(t, "the last event under the pause", down[len(down)-1:], []string{"end off base"})
	s.wantLog(append(down, chainUp...)...)
}

func TestADiskThatFillsDuringAnApplyEndsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, chain)
	s.run(0, "plan")
	s.write("base.after", "sh fill")
	output := s.onSmallDisk("napctl apply --auto-approve; echo exit $?; cp log early; rm .napctl/filler && napctl reconcile")
	if !strings.Contains(output, "the disk is full") || !strings.Contains(output, "exit 3\n") {
		t.Errorf("got:\n%s", output)
	}
	wantEqual(t, "what was switched with the disk full", s.lines("early"), chainUp[:2])
	s.wantLog(chainUp...)
}
