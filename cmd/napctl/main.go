// Command napctl keeps powered only what is needed, and gets there in a safe order.
package main

import (
	"os"

	"github.com/napctl/napctl/internal/cli"
)

func main() { os.Exit(cli.Main()) }
