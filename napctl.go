// Package napctl runs the napctl command line, so that a program of a few lines can add providers of its own.
package napctl

import (
	"fmt"
	"os"
	"slices"

	"github.com/napctl/napctl/internal/cli"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/all"
)

// Options says what a program adds to napctl.
type Options struct {
	// Providers are offered beside the built-in providers. Each needs a Name that no other provider has.
	Providers []providers.Kind
}

// Main runs the command in os.Args, and exits with its exit code.
func Main(options Options) {
	ulimit.FitThreads()
	kinds, err := options.kinds()
	if err != nil {
		fmt.Fprintf(os.Stderr, "Error: %v.\n", err)
		os.Exit(1)
	}
	os.Exit(cli.Main(kinds))
}

// kinds returns the built-in providers, and then the added ones.
func (o Options) kinds() ([]providers.Kind, error) {
	kinds := all.Kinds()
	for i, added := range o.Providers {
		if added.Name == "" || added.Describe == nil || added.New == nil {
			return nil, fmt.Errorf("this program's Options.Providers[%d] is incomplete. Set its Name, Describe and New", i)
		}
		if slices.ContainsFunc(kinds, func(k providers.Kind) bool { return k.Name == added.Name }) {
			return nil, fmt.Errorf("this program has two providers named %q. Give the one in Options.Providers another name", added.Name)
		}
		kinds = append(kinds, added)
	}
	return kinds, nil
}
