package all_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers/all"
)

var (
	attributeTable = regexp.MustCompile(`(?m)^\| Attribute \| Default \|.*\n.*\n((?:\|.*\n)+)`)
	quotedName     = regexp.MustCompile("`([^`]+)`")
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", "reference", "providers", name+".md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// documented returns the attributes in the tables of some text, and whether each is called required.
func documented(text string) map[string]bool {
	required := map[string]bool{}
	for _, table := range attributeTable.FindAllStringSubmatch(text, -1) {
		for row := range strings.Lines(table[1]) {
			cells := strings.Split(row, "|")
			for _, name := range quotedName.FindAllStringSubmatch(cells[1], -1) {
				required[name[1]] = strings.TrimSpace(cells[2]) == "Required"
			}
		}
	}
	return required
}

// wantSchema lets an attribute be in the block's own tables, or in those that it inherits.
func wantSchema(t *testing.T, block string, schema []fleet.Attribute, own, inherited map[string]bool) {
	t.Helper()
	strangers := maps.Clone(own)
	for _, attribute := range schema {
		required, isListed := own[attribute.Name]
		if !isListed {
			required, isListed = inherited[attribute.Name]
		}
		if !isListed {
			t.Errorf("no table has the %s block's %s", block, attribute.Name)
		} else if required != attribute.Required {
			t.Errorf("the %s block's %s has Required = %t, and the page says otherwise", block, attribute.Name, attribute.Required)
		}
		delete(strangers, attribute.Name)
	}
	for name := range strangers {
		t.Errorf("a table has %s, which the %s block does not take", name, block)
	}
}

func TestEachPageHasJustTheAttributesOfItsKind(t *testing.T) {
	for _, kind := range all.Kinds() {
		t.Run(kind.Name, func(t *testing.T) {
			power, hypervisor, hasSection := strings.Cut(readPage(t, kind.Name), "\n## As a hypervisor\n")
			wantSchema(t, "power", kind.Attributes, documented(power), nil)
			if hasSection != (kind.Hypervisor != nil) {
				t.Fatal(`a page has the section "As a hypervisor" if and only if its kind is one`)
			}
			if hasSection {
				wantSchema(t, "hypervisor", kind.Hypervisor.Attributes, documented(hypervisor), documented(power))
			}
		})
	}
}

func TestTheIndexSaysWhatEachKindWasTestedAgainst(t *testing.T) {
	_, section, _ := strings.Cut(readPage(t, "README"), "\n## What each was tested against\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, kind := range all.Kinds() {
		if !strings.Contains(section, "\n| `"+kind.Name+"` |") {
			t.Errorf("%s has no row", kind.Name)
		}
	}
}
