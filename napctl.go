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
	// Providers are offered beside the built-in ones. No two may have the same name.
	Providers []providers.Kind
}

// Main runs the command in os.Args, and exits with its exit code.
func Main(options Options) {
	ulimit.FitThreads()
	kinds := all.Kinds()
	for _, added := range options.Providers {
		if slices.ContainsFunc(kinds, func(k providers.Kind) bool { return k.Name == added.Name }) {
			fmt.Fprintf(os.Stderr, "Error: this program has two providers named %q. Give the one in Options.Providers another name.\n", added.Name)
			os.Exit(1)
		}
		kinds = append(kinds, added)
	}
	os.Exit(cli.Main(kinds))
}
