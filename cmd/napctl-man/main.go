// Command napctl-man writes napctl's man pages into a directory, for the packages.
// It is a program of its own so that napctl need not carry a Markdown converter.
package main

import (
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
	root.Long += "\n\nThe manual and the examples are in share/doc/napctl, under /usr or /usr/local."
	escape(root)
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "napctl", Manual: "napctl manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// markup is what the generator, which reads help as Markdown, would drop or take for emphasis.
var markup = strings.NewReplacer("*", `\*`, "<", `\<`, "[", `\[`)

func escape(command *cobra.Command) {
	command.Use, command.Long = markup.Replace(command.Use), markup.Replace(command.Long)
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flag.Usage = markup.Replace(flag.Usage) })
	for _, subcommand := range command.Commands() {
		escape(subcommand)
	}
}
