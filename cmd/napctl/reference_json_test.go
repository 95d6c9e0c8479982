package main

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	jsonTag    = regexp.MustCompile(`json:"(\w+)`)
	identifier = regexp.MustCompile(`\w+`)
)

func namesIn(text string) []string {
	return identifier.FindAllString(strings.Join(codeIn(text), " "), -1)
}

// A run shows only the fields that apply to it, so all are taken from the source of the views.
func TestReferenceHasEveryJSONFieldAndNoOther(t *testing.T) {
	t.Parallel()
	reference := readPage(t, "docs/reference/json.md").text
	documented := namesIn(reference)
	files, err := filepath.Glob(filepath.Join(checkout, "internal/cli/views/*.go"))
	must(t, err)
	var fields []string
	for _, file := range files {
		// That file has what only the API serves, which a test holds against the OpenAPI document.
		if filepath.Base(file) != "served.go" {
			for _, tag := range jsonTag.FindAllStringSubmatch(readPage(t, "internal/cli/views/"+filepath.Base(file)).text, -1) {
				fields = append(fields, tag[1])
				if !slices.Contains(documented, tag[1]) {
					t.Errorf("docs/reference/json.md lacks the field %s, of %s", tag[1], filepath.Base(file))
				}
			}
		}
	}
	sections, others, _ := strings.Cut(reference, "## The others")
	listed := regexp.MustCompile("(?m)^\\| `[^|]*|`\\{[^`]*`").FindAllString(sections, -1)
	for _, name := range namesIn(strings.Join(append(listed, regexp.MustCompile("`\\{[^`]*`").FindAllString(others, -1)...), " ")) {
		if !slices.Contains(fields, name) {
			t.Errorf("docs/reference/json.md has the field %s, which no view writes", name)
		}
	}
}

func TestEachCommandPrintsTheFieldsOfItsOwnEntry(t *testing.T) {
	t.Parallel()
	sections, others, _ := strings.Cut(readPage(t, "docs/reference/json.md").text, "## The others")
	entries := map[string]string{}
	for _, entry := range slices.Concat(strings.Split(sections, "\n## ")[1:], strings.Split(others, "\n| ")[2:]) {
		for _, command := range codeIn(entry[:strings.IndexAny(entry, "|\n")]) {
			entries[command] = entry
		}
	}
	s := siteFrom(t, examplesDir+"/vms")
	s.copyIn("examples")
	s.write("power.csv", "utilisation,watts\n0.1,150\n0.5,230\n")
	s.write("nodes.csv", "name\nn1\n")
	for _, run := range [][2]string{
		{"plan", "--out saved.plan"}, {"show", "saved.plan"}, {"apply", "--auto-approve"}, {"reconcile"}, {"restart", "host6 --auto-approve"},
		{"plan --timeline", "1d"}, {"status"}, {"status --members"}, {"why", "host1"}, {"why VM"}, {"graph"}, {"history"}, {"report"}, {"calibrate"},
		{"request", "host1"}, {"release", "host1"}, {"hold", "host1"}, {"unhold", "host1"}, {"mark", "host1 on"}, {"adopt", "--all"},
		{"pause"}, {"unpause"}, {"state export", "--out state.json"}, {"state import", "state.json --force"},
		{"validate", "--connect"}, {"probe", "host1 --trace"}, {"fmt"}, {"init", "demo"}, {"import csv", "nodes.csv"}, {"version"},
		{"estimate", "-C examples/thermal"}, {"estimate fit", "-C examples/thermal log.csv"},
		{"learn", "examples/learned/power.csv --target watts --test power.csv --out model.json"},
		{"simulate", "-C examples/steering --var requests=10"},
	} {
		printed := s.run(0, strings.Replace(run[0], "VM", "web1", 1)+" "+run[1]+" --json")
		if run[0] == "state export" {
			continue
		}
		for field := range decode[map[string]json.RawMessage](printed) {
			if field != "format_version" && !slices.Contains(namesIn(entries[run[0]]), field) {
				t.Errorf("%s prints %s, which its entry in docs/reference/json.md lacks", run[0], field)
			}
		}
	}
}
