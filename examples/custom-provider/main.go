// Command custom-provider is napctl with one more provider, modbus.
package main

import (
	"github.com/napctl/napctl"
	"github.com/napctl/napctl/providers"

	"example.com/custom-provider/modbus"
)

func main() {
	napctl.Main(napctl.Options{Providers: []providers.Kind{modbus.Kind()}})
}
