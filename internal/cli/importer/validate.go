package importer

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/all"
)

const draftName = "imported.hcl"

var placeInDraft = regexp.MustCompile(regexp.QuoteMeta(draftName) + `:(\d+)(?::\d+)?`)

// validated returns the configuration once the loader has accepted it. That leaves
// the rules about cycles, addresses and shared devices in one place.
func (s *site) validated() (string, error) {
	written := make([]block, len(s.nodes))
	for i, n := range s.nodes {
		written[i] = block{n.name, braces(n.attributes, n.power).String(), i}
	}
	plain := *s
	s.shareDefaults()
	bodies := collect.Map(s.nodes, func(n *node) expr { return braces(n.attributes, n.power) })
	hcl, places := s.write(fold(s.nodes, bodies))
	err := s.load(hcl, places)
	if errors.As(err, new(Faults)) {
		// With a block for each node and no defaults, a fault has a line of its own.
		if precise := plain.load(plain.write(written)); precise != nil {
			err = precise
		}
	}
	return hcl, err
}

func (s *site) load(hcl string, places []Place) error {
	dir, err := os.MkdirTemp("", "napctl-import")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, draftName), []byte(hcl), 0o600); err != nil {
		return err
	}
	kinds := collect.Map(all.Kinds(), func(kind providers.Kind) fleet.ProviderKind { return kind.ProviderKind })
	vars := collect.Map(s.variables, func(name string) string { return name + "=stand-in" })
	_, err = config.Load(config.Input{Dir: dir, Kinds: kinds, Vars: vars})
	diagnostics, refused := errors.AsType[config.Diagnostics](err)
	if !refused {
		return err
	}
	source := func(line int) Place { return places[min(max(line, 1), len(places))-1] }
	var faults Faults
	for _, d := range slices.DeleteFunc(diagnostics, func(d config.Diagnostic) bool { return d.Warning }) {
		detail := placeInDraft.ReplaceAllStringFunc(d.Detail, func(place string) string {
			line, _ := strconv.Atoi(placeInDraft.FindStringSubmatch(place)[1])
			return source(line).String()
		})
		faults = append(faults, Note{source(d.Line), d.Summary + ". " + detail})
	}
	return faults[:min(len(faults), maxFaults)]
}
