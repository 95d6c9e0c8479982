// Command napctl keeps powered only what is needed, and gets there in a safe order.
package main

import (
	"os"

	"github.com/napctl/napctl/internal/cli"
	"github.com/napctl/napctl/internal/util/ulimit"
)

func main() {
	ulimit.FitThreads()
	os.Exit(cli.Main())
}
