package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/redact"
)

// Capture is a configuration in a form that can be stored, and loaded again after its files have changed. It has the
// text of the files, the results of file() and env(), and the variables. It has no secrets: in place of each it has a
// reference, which Load reads again. Its JSON form is part of the stored format, and is the same for the same capture.
type Capture struct {
	inputs.Set
	// Digest is that of the site that was captured.
	Digest Digest `json:"digest"`
}

// Capture captures a site that Load has read with its secrets. It loads the site at least once more, to check the result.
func (s *Site) Capture() (*Capture, error) {
	if s.trace == nil || s.WithoutSecrets {
		return nil, errors.New("only a site that was loaded from its files, with its secrets, can be captured")
	}
	declared := s.Digest()
	// The inputs of discovered nodes are captured too. Overlays are not.
	means := s.withoutOverlays().digest().Whole
	set, err := redact.Inputs(s.trace, func(set *inputs.Set) bool {
		in := *s.input
		in.Accepted, in.WithoutSecrets, in.WithoutSimulation = set, true, true
		again, err := load(in)
		return err == nil && again.digest().Whole == means && again.Etcd.IsSamePlace(s.Etcd)
	})
	if err != nil {
		return nil, fmt.Errorf("the configuration cannot be stored: %w", err)
	}
	return &Capture{*set, declared}, nil
}

// Load is like the function Load, but the files, variables and environment of in supply only the secrets. A secret that
// cannot be read is not an error: it is lost, and Secrets.Lost says why.
func (c *Capture) Load(in Input) (*Site, error) {
	source, _ := newSource(in) // Without the files, the secrets that are written in them are lost.
	source.Accepted, source.WithoutSimulation = &c.Set, true
	return load(source)
}

// UnsetVariables names the variables, other than secrets, that were given for the captured site and not for this one.
func (c *Capture) UnsetVariables(site *Site) (names []string) {
	if site.trace == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.Variables)) {
		if was := c.Variables[name]; !was.Missing && !was.Secret && site.trace.Variables[name].Missing {
			names = append(names, name)
		}
	}
	return names
}

// Changes says how the site differs from an earlier site, as Digest.Changes does. If both have the same discovered
// nodes, it also finds a change that affects only those nodes, such as an edit to a table of their watts.
func (s *Site) Changes(earlier *Site) []string {
	changes := s.Digest().Changes(earlier.Digest())
	if len(changes) > 0 || len(s.Discoveries) == 0 {
		return changes
	}
	return s.withoutOverlays().digest().Changes(earlier.withoutOverlays().digest())
}
