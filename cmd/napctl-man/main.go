// Command napctl-man writes napctl's man pages into a directory, for the packages.
// It is a program of its own so that napctl need not carry a Markdown converter.
package main

import (
	"cmp"
	"log"
	"os"
	"strings"

	"github.com/napctl/napctl/internal/cli"
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: napctl-man DIR")
	}
	root := cli.Commands()
	root.DisableAutoGenTag = true
	root.Short = "keep powered only what is needed"
	root.Long += "\n\nThe manual and the examples are in share/doc/napctl, under /usr or /usr/local."
	prepare(root)
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "napctl", Manual: "napctl manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// markup is what the generator, which reads help as Markdown, would drop or take for emphasis.
var markup = strings.NewReplacer("*", `\*`, "<", `\<`, "[", `\[`)

// prepare lists the flags as --help does. The generator's own list has forms such as --var=[] and --count=0.
func prepare(command *cobra.Command) {
	for _, subcommand := range command.Commands() {
		// The packages install the completions, so the shells' pages would only mislead.
		subcommand.Hidden = command.Name() == "completion"
		prepare(subcommand)
	}
	command.Use, command.Long = markup.Replace(command.Use), markup.Replace(cmp.Or(command.Long, command.Short+"."))
	if flags := command.LocalFlags(); flags.HasFlags() {
		command.Long += "\n\n# OPTIONS\n\n```\n" + flags.FlagUsagesWrapped(72) + "```"
	}
	if command.HasParent() {
		command.Long += "\n\nEvery command takes the options of **napctl(1)** too."
	}
	// The generator adds this one.
	command.InitDefaultHelpFlag()
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
}
