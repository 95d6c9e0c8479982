package history

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/state"
)

func TestEntriesPairUp(t *testing.T) {
	for journal, want := range map[string]string{
		"begun off, done off":                                   "off done",
		"begun cut, failed cut":                                 "cut failed",
		"begun off, begun cut, done off":                        "off done, cut done",
		"begun off, begun cut, done cut":                        "off unfinished, cut done",
		"begun off, begun cut, done cut, skipped off":           "off unfinished, cut done, off skipped",
		"begun off, begun off, begun cut, done off":             "off unfinished, off done, cut done",
		"begun off, begun cut, begun cut, done cut":             "off unfinished, cut unfinished, cut done",
		"begun cut, begun cut, done cut":                        "cut unfinished, cut done",
		"begun on, begun cut, done cut":                         "on unfinished, cut done",
		"begun cut, begun off, done off":                        "cut unfinished, off done",
		"begun off, done fallback, failed off":                  "off failed, fallback done",
		"begun cut, done fallback, done cut":                    "cut done, fallback done",
		"begun off, begun drain, done drain, done off, done on": "off done, drain done, on done",
	} {
		p := newPairing(Query{}.picks)
		for i, text := range strings.Split(journal, ", ") {
			event, action, _ := strings.Cut(text, " ")
			p.add(state.Entry{User: fmt.Sprint("user", i), Node: "a", Action: state.Action(action), Event: state.Event(event)})
		}
		var got []string
		for _, item := range p.paired {
			got = append(got, string(item.Action)+" "+item.Result)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %s", journal, got, want)
		}
	}
}

func TestEveryActionOfTheJournalCanBeAskedFor(t *testing.T) {
	source, err := os.ReadFile("../../state/journal.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []state.Action
	for _, match := range regexp.MustCompile(`Action = "(\w+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, state.Action(match[1]))
	}
	slices.Sort(declared)
	if !slices.Equal(declared, slices.Sorted(slices.Values(actions))) {
		t.Errorf("the journal has %v, and a query takes %v", declared, actions)
	}
}
