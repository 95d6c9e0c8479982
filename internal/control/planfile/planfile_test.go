package planfile

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

const samplePath = "testdata/format2.plan"

// sample is what samplePath holds. It has every field set.
func sample() savedPlan {
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	reason := savedReason{Cause: planner.NeededToRun, Node: "n2", Demand: "work", Detail: "a <clause>", Avoided: "it is hot"}
	return savedPlan{
		ID: "SAMPLE", Site: "samplesite", By: "user1", Created: at, Expires: at.Add(time.Hour),
		Config: config.Digest{Whole: "c0ffee", FollowsFiles: new(true), Parts: map[string]string{"part": "beef"}},
		AllOff: true, AllOn: true, At: at.Add(time.Minute), Targets: "n[1-2]", Parallelism: 2, Effort: 3,
		Applied: true, LastLease: 4, Leases: []int{4}, Pending: "node n2 changed", Serves: []string{"work"}, Breaks: []string{"rest"},
		Signals:     map[string]state.Signal{"queued": {Value: 2.5, At: at, Fault: "no answer"}},
		CurrentDraw: 5, TargetDraw: 6, LowerBound: 7, MinSaving: 8, Cost: &savedCost{9, 10, 11},
		Cooling:  &savedCooling{0.5, savedHeat{4, 1, 5, 20.5, true, 4, 1.25, true}, savedHeat{6, 3, 9, 14, true, 2, 1.5, true}, true, 14},
		Narrowed: true, Estimate: time.Minute, IfAdopted: "n10", IfAdoptedSaving: 12, Abandoned: "n2",
		Steps: []savedStep{
			{ID: 1, Action: planner.Start, Node: "n1"},
			{ID: 2, Action: planner.Wait, After: []int{1}},
			{ID: 3, Action: planner.Stop, Node: "n10", After: []int{2}, Reason: reason, Cut: true},
			{ID: 4, Action: planner.Migrate, Node: "n1", VM: "web", From: "n2", Quota: 15, After: []int{1}, Reason: reason, Cut: true},
		},
		Hooks:     []savedHooks{{"n10", []savedHook{{"out", []string{"a"}, []string{"b"}}}, []savedHook{{"in", []string{"c"}, []string{"d"}}}}},
		Placement: map[string]string{"web": "n1"}, Profit: &savedProfit{16, 17, 18},
		Unmet: []savedUnmet{{"more", "it cannot be", true}},
		Caps: []caps.Use{{
			Name: "rack", Reason: "a breaker", Watts: 20, Lowered: 21, From: at, Until: at.Add(time.Hour), Binds: at.Add(-time.Minute), IsOpen: true,
			Used: 22, Planned: 23, HeldUpBy: "n2 (busy)",
		}},
		Shortfalls: []savedShortfall{{"more", 24}}, MayServeMore: true,
		Choices: []schedule.Choice{{Demand: "work", Minimise: energy.Carbon, From: at, Until: at.Add(time.Hour), Mean: new(25.5)}},
		Hazards: []savedHazard{{"self", "its own host", "n10"}},
		Nodes: []savedNodes{
			{"n[1,10]", savedNode{Power: fleet.Off}},
			{"n2", savedNode{13, 19, fleet.On, true, true, true, true, true, "a note", "boot failed twice", true, reason}},
		},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sampleText(t *testing.T) []byte {
	t.Helper()
	text, err := os.ReadFile(samplePath)
	must(t, err)
	return text
}

// openedSample is the sample once it has been read. The files set every field, and so have both --all-off and --all-on,
// which no command can ask for. A plan has one mode, and the one that stops nothing wins.
func openedSample() savedPlan {
	opened := sample()
	opened.AllOff = false
	return opened
}

func TestEachModeIsSaved(t *testing.T) {
	p, err := Read(samplePath)
	must(t, err)
	path := filepath.Join(t.TempDir(), "mode.plan")
	for _, mode := range []propose.Mode{propose.MeetDemand, propose.AllOff, propose.AllOn} {
		p.Request.Mode = mode
		must(t, Write(path, p))
		again, err := Read(path)
		must(t, err)
		if again.Request.Mode != mode {
			t.Errorf("mode %d came back as %d", mode, again.Request.Mode)
		}
	}
}

func TestFormat1OpensWhole(t *testing.T) {
	p, err := Read("testdata/format1.plan")
	must(t, err)
	want := openedSample()
	want.Config.FollowsFiles, want.Leases, want.Pending, want.Steps[2].Cut, want.Steps[3].Cut = nil, nil, "", false, false
	want.Signals, want.Steps[2].Reason.Avoided, want.Steps[3].Reason.Avoided, want.Nodes[1].Why.Avoided = nil, "", "", ""
	want.Caps, want.Shortfalls, want.MayServeMore, want.Choices, want.Unmet[0].IsCapped = nil, nil, false, nil, false
	want.Hooks, want.Nodes[1].Quarantine, want.Nodes[1].CostPerHour, want.Nodes[1].WasRunning = nil, "", 0, false
	if got := encode(p); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestFormat2OpensWhole(t *testing.T) {
	p, err := Read(samplePath)
	must(t, err)
	if got := encode(p); !reflect.DeepEqual(got, openedSample()) {
		t.Errorf("got %+v", got)
	}
	path := filepath.Join(t.TempDir(), "again.plan")
	must(t, write(path, sample()))
	again, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Equal(again, sampleText(t)) {
		t.Errorf("it is now written as:\n%s", again)
	}
}

// A field that the sample lacks is one that no stored file tests.
func TestTheSampleHasEveryField(t *testing.T) {
	var visit func(path string, v reflect.Value)
	visit = func(path string, v reflect.Value) {
		switch {
		case v.IsZero():
			t.Errorf("the sample has no %s", path)
		case v.Type() == reflect.TypeFor[time.Time]():
		case v.Kind() == reflect.Pointer:
			visit(path, v.Elem())
		case v.Kind() == reflect.Slice:
			visit(path, v.Index(v.Len()-1))
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				visit(path+"."+v.Type().Field(i).Name, v.Field(i))
			}
		}
	}
	visit("plan", reflect.ValueOf(sample()))
}

func TestEveryTruncationAndEveryEditIsRefused(t *testing.T) {
	text := bytes.TrimSpace(sampleText(t))
	for i := range text {
		if _, err := parse(text[:i]); err == nil {
			t.Fatalf("the first %d bytes pass", i)
		}
		edited := bytes.Clone(text)
		edited[i] ^= 1
		if _, err := parse(edited); err == nil {
			t.Fatalf("it passes with byte %d changed", i)
		}
	}
}

func TestAPlanSurvivesWindows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "windows.plan")
	must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(sampleText(t)), "\n", "\r\n")), 0o600))
	_, err := Read(path)
	must(t, err)
}

func TestAPlanWithASoundChecksumIsStillChecked(t *testing.T) {
	for want, edit := range map[string][2]string{
		`the action "clone"`:      {`"action":"off"`, `"action":"clone"`},
		`the hazard "flood"`:      {`"self"`, `"flood"`},
		`unknown field "widened"`: {`"narrowed"`, `"widened"`},
		"step 3 is out of order":  {`"after":[2]`, `"after":[3]`},
		`"n3" is not among`:       {`"node":"n1"`, `"node":"n3"`},
		"n1":                      {`"names":"n2"`, `"names":"n[1-2]"`},
		"plan format 3":           {},
	} {
		plan, err := json.Marshal(sample())
		must(t, err)
		plan = bytes.Replace(plan, []byte(edit[0]), []byte(edit[1]), 1)
		file := envelope{formatVersion, kind, checksum(plan), plan}
		if edit[0] == "" {
			file.FormatVersion++
		}
		text, err := json.Marshal(file)
		must(t, err)
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
