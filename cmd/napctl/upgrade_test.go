package main

import (
	"os"
	"testing"
)

// formatOneSite has a state, an export and a saved plan that a napctl of format 1 wrote. In them, n1 is wanted, n2 is leased,
// n3 is held, and n4 is adopted and no longer needed. The plan stops n4. It and the lease have the longest term there is, and end in 2036.
func formatOneSite(t *testing.T) *site {
	t.Helper()
	s := newSite(t, "")
	s.remove("main.hcl")
	must(t, os.CopyFS(s.dir, os.DirFS("testdata/format1")))
	s.touch("n1.on", "n2.on", "n3.on", "n4.on")
	return s
}

func TestAStateOfFormat1StopsNothingUntilItIsApplied(t *testing.T) {
	t.Parallel()
	s := formatOneSite(t)
	s.remove("n1.on")
	s.run(0, "reconcile").wantText("none has been accepted")
	s.wantLog("begin on n1", "end on n1")
	s.run(2, "plan --detailed-exitcode")
	s.run(0, "apply --auto-approve").wantText("0 on, 1 off")
	s.wantOn("", "n1", "n2", "n3")
	s.run(0, "release n2 --owner user1")
	s.run(0, "reconcile")
	s.wantOn("", "n1", "n3")
}

func TestASavedPlanOfFormat1IsAppliedAndAccepts(t *testing.T) {
	t.Parallel()
	s := formatOneSite(t)
	s.run(0, "apply saved.plan")
	s.wantLog("begin off n4", "end off n4")
	s.run(0, "plan --detailed-exitcode")
}

func TestAnExportOfFormat1IsImportedAndApplied(t *testing.T) {
	t.Parallel()
	s := formatOneSite(t)
	s.remove("state/state.db")
	s.run(0, "plan --snapshot export.json").wantText("- off  n4")
	s.run(0, "state import export.json")
	s.run(0, "apply saved.plan")
	s.wantOn("", "n1", "n2", "n3")
	s.run(0, "status n3").wantText("new disks")
}
