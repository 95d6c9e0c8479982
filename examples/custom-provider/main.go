// Command custom-provider is napctl with one more provider, modbus.
package main

import (
	"example.com/custom-provider/modbus"

	"github.com/napctl/napctl"
	"github.com/napctl/napctl/providers"
)

func main() {
	napctl.Main(napctl.Options{Providers: []providers.Kind{modbus.Kind()}})
}
