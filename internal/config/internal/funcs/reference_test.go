package funcs

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestReferenceHasEveryFunctionAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/reference/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Group | Functions |")
	table, _, _ = strings.Cut(table, "\n\n")
	var documented []string
	for _, name := range regexp.MustCompile("`(\\w+)[^`]*`").FindAllStringSubmatch(table, -1) {
		documented = append(documented, name[1])
	}
	slices.Sort(documented)
	// The evaluator has these two, since they must see their arguments' errors.
	known := slices.Sorted(slices.Values(slices.AppendSeq([]string{"can", "try"}, maps.Keys(Table(&Environment{})))))
	documented = slices.Compact(documented)
	if !slices.Equal(documented, known) {
		t.Errorf("the reference has\n%v\nand the language\n%v", documented, known)
	}
}
