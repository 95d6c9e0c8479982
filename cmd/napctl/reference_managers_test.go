package main

import (
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/napctl/napctl/internal/managers/policy"
)

func TestReferenceHasAllThatAPolicyCanName(t *testing.T) {
	t.Parallel()
	managers := readPage(t, "docs/concepts/managers.md").prose()
	for name, wanted := range map[string][]string{
		"docs/concepts/managers.md": slices.AppendSeq(slices.Clone(policy.BuiltInSensors), maps.Keys(policy.Functions)),
		"docs/guides/simulating.md": slices.Concat(policy.Measures, policy.Schedulers, policy.Allocators),
	} {
		documented := namesIn(readPage(t, name).prose())
		for _, word := range wanted {
			if !slices.Contains(documented, word) {
				t.Errorf("%s lacks %s", name, word)
			}
		}
	}
	for _, call := range regexp.MustCompile("`(\\w+)\\(").FindAllStringSubmatch(managers, -1) {
		if _, known := policy.Functions[call[1]]; !known && call[1] != policy.Try && call[1] != policy.Predict {
			t.Errorf("docs/concepts/managers.md has %s(), which no policy can call", call[1])
		}
	}
}
