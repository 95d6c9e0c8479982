package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/redact"
)

// Capture is a configuration that can be stored and loaded again, whatever becomes of its files: their text, what file()
// and env() returned, and its variables. It holds no secret. In the place of each it has a reference, which Load reads afresh.
type Capture struct {
	stored storedCapture
}

// storedCapture's JSON form is part of the stored format.
type storedCapture struct {
	inputs.Set
	Digest Digest `json:"digest"`
}

// Capture captures a site that Load has read with its secrets. It loads the site at least once more, to check the result.
func (s *Site) Capture() (*Capture, error) {
	if s.trace == nil || s.WithoutSecrets {
		return nil, errors.New("only a site that was loaded from its files, with its secrets, can be captured")
	}
	declared := s.Digest()
	// What discovered nodes read counts too, and overlays do not.
	means := s.discovered().digest().Whole
	set, err := redact.Inputs(s.trace, func(set *inputs.Set) bool {
		in := *s.input
		in.Accepted, in.WithoutSecrets, in.WithoutSimulation = set, true, true
		again, err := load(in)
		return err == nil && again.digest().Whole == means && again.Etcd.isSamePlace(s.Etcd)
	})
	if err != nil {
		return nil, fmt.Errorf("the configuration cannot be stored: %w", err)
	}
	return &Capture{storedCapture{*set, declared}}, nil
}

// Load is like the function Load, but the files, variables and environment of in serve only the secrets.
// One that cannot be read is no error: it is lost, and Secrets.Lost says why.
func (c *Capture) Load(in Input) (*Site, error) {
	source, _ := newSource(in) // Without the files, the secrets that are written in them are lost.
	source.Accepted, source.WithoutSimulation = &c.stored.Set, true
	return load(source)
}

// Digest is that of the site that was captured.
func (c *Capture) Digest() Digest { return c.stored.Digest }

// UnsetVariables names the variables, other than secrets, that were given for the captured site and not for this one.
func (c *Capture) UnsetVariables(site *Site) (names []string) {
	if site.trace == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.stored.Variables)) {
		if was := c.stored.Variables[name]; !was.Missing && !was.Secret && site.trace.Variables[name].Missing {
			names = append(names, name)
		}
	}
	return names
}

// MarshalJSON gives the same text for the same capture.
func (c *Capture) MarshalJSON() ([]byte, error) { return json.Marshal(c.stored) }

// UnmarshalJSON reads what this version or an earlier one has written.
func (c *Capture) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &c.stored) }

// Changes says what the site means otherwise than an earlier one, as Digest.Changes does. If both have
// the same discovered nodes, it also finds a change that shows only in those, such as one to a table of their watts.
func (s *Site) Changes(earlier *Site) []string {
	changes := s.Digest().Changes(earlier.Digest())
	if len(changes) > 0 || len(s.Discoveries) == 0 {
		return changes
	}
	return s.discovered().digest().Changes(earlier.discovered().digest())
}
