package simulate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/napctl/napctl/internal/config"
)

// maxRuns bounds a comparison.
const maxRuns = 100

// Setting gives a value to a variable, or a profile to managers.
type Setting struct{ Name, Value string }

// Choice is the values to try for one name.
type Choice struct {
	Name   string
	Values []string
}

// Comparison asks for a run for each combination of the choices, and for the two baselines. With no choices it is a single
// run.
type Comparison struct {
	// Input is the same for every run, except for its Site, which comes from Load.
	Input
	Choices []Choice
	// Load reads the configuration with some more variables, as "name=value".
	Load func(vars []string) (*config.Site, error)
}

// Compare runs a comparison. The baselines come last in the result, and use the first combination of settings.
func Compare(ctx context.Context, c Comparison) ([]*Result, error) {
	inputs, settings, err := c.inputs()
	if err != nil {
		return nil, err
	}
	var (
		results = make([]*Result, len(inputs))
		mu      sync.Mutex
		shares  = make([]float64, len(inputs))
	)
	progress := func(i int, share float64) {
		mu.Lock()
		defer mu.Unlock()
		shares[i], share = share, 0
		for _, each := range shares {
			share += each / float64(len(shares))
		}
		if c.Progress != nil {
			c.Progress(share)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, in := range inputs {
		in.Progress = func(share float64) { progress(i, share) }
		group.Go(func() (err error) {
			if results[i], err = Run(ctx, in); err == nil && i < len(settings) {
				results[i].Settings = settings[i]
			}
			progress(i, 1)
			return err
		})
	}
	return results, group.Wait()
}

func (c Comparison) inputs() (inputs []Input, combinations [][]Setting, err error) {
	combinations = [][]Setting{nil}
	for _, choice := range c.Choices {
		if len(combinations)*len(choice.Values) > maxRuns {
			return nil, nil, fmt.Errorf("a comparison has %d runs at most", maxRuns)
		}
		var longer [][]Setting
		for _, combination := range combinations {
			for _, value := range choice.Values {
				longer = append(longer, append(slices.Clone(combination), Setting{choice.Name, value}))
			}
		}
		combinations = longer
	}
	for _, combination := range combinations {
		in := c.Input
		if in.Site, err = c.site(combination); err != nil {
			return nil, nil, err
		}
		inputs = append(inputs, in)
	}
	for _, baseline := range []Baseline{AlwaysOn, Floor} {
		if in := inputs[0]; len(c.Choices) > 0 {
			in.Baseline = baseline
			inputs = append(inputs, in)
		}
	}
	return inputs, combinations, nil
}

// profilePrefix begins the name of a choice that is about managers, and not a variable.
const profilePrefix = "profile."

func (c Comparison) site(settings []Setting) (*config.Site, error) {
	var vars []string
	for _, s := range settings {
		if !strings.HasPrefix(s.Name, profilePrefix) {
			vars = append(vars, s.Name+"="+s.Value)
		}
	}
	site, err := c.Load(vars)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		if class, isProfile := strings.CutPrefix(s.Name, profilePrefix); isProfile {
			err = errors.Join(err, setProfile(site, class, s.Value))
		} else if site.Simulation != nil && slices.Contains(site.Simulation.Sensitive, s.Name) {
			return nil, fmt.Errorf("var.%s is sensitive, and a comparison shows its values. A simulation needs no secret", s.Name)
		}
	}
	return site, err
}

func setProfile(site *config.Site, class, profile string) error {
	model := site.Management
	if model == nil || model.Managers[class] == nil {
		return fmt.Errorf("there is no am_class %q to give a profile to", class)
	}
	policies, exists := model.Profiles[profile]
	if !exists {
		return fmt.Errorf("there is no profile %q. Use one of: %s", profile, strings.Join(slices.Sorted(maps.Keys(model.Profiles)), ", "))
	}
	for _, managed := range model.Managers[class].Manages {
		for _, p := range policies {
			if clauses := model.CheckPolicy(p, model.Classes[managed]); len(clauses) > 0 {
				return fmt.Errorf("am_class %s could not run policy %s of profile %s: %s", class, p.Name, profile, clauses[0])
			}
		}
	}
	model.Managers[class].Profile = profile
	return nil
}
