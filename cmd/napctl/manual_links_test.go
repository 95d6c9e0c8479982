package main

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	pageLink    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors names the headings as GitHub does.
func (p page) anchors() (anchors []string) {
	for _, heading := range headingLine.FindAllStringSubmatch(p.prose(), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksLeadSomewhereAndToEveryPage(t *testing.T) {
	t.Parallel()
	indexed := map[string]bool{"README.md": true, "docs/README.md": true}
	pages := manual(t)
	for _, p := range pages {
		for _, found := range pageLink.FindAllStringSubmatch(p.prose(), -1) {
			target := p.name
			if found[1] != "" {
				target = path.Join(path.Dir(p.name), found[1])
			}
			if _, err := os.Stat(filepath.Join(checkout, target)); err != nil {
				t.Errorf("%s links to %s, which is missing", p.name, target)
			} else if found[2] != "" && !slices.Contains(readPage(t, target).anchors(), found[2]) {
				t.Errorf("%s links to %s#%s, which is no heading", p.name, target, found[2])
			}
			// The README lists only some pages. The manual's index, or an index that it leads to, must list them all.
			isIndex := path.Base(p.name) == "README.md" && p.name != "README.md"
			indexed[target] = indexed[target] || isIndex
		}
	}
	for _, p := range pages {
		if !indexed[p.name] {
			t.Errorf("docs/README.md does not list %s", p.name)
		}
	}
}

// The architecture page follows one apply through the code, by file and function.
func TestTheFunctionsThatTheManualNamesAreInTheirFiles(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile(`\]\(\.\./\.\./(\S+\.go)\) \| .(\w+). \|`).FindAllStringSubmatch(readPage(t, "docs/development/architecture.md").text, -1)
	if len(rows) == 0 {
		t.Fatal("the page names no function")
	}
	for _, row := range rows {
		if !regexp.MustCompile(`(?m)^func (\(.*?\) )?` + row[2] + `\(`).MatchString(readPage(t, row[1]).text) {
			t.Errorf("%s has no function %s", row[1], row[2])
		}
	}
}
