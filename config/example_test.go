package config_test

import (
	"fmt"

	"github.com/napctl/napctl/config"
)

func ExampleLoad() {
	site, err := config.Load(config.Input{Dir: "testdata/example", Vars: []string{"workers=2"}, Kinds: kinds})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, node := range site.Fleet.Nodes {
		fmt.Println(node.Name, node.Watts.Watts(), "W")
	}
	// Output:
	// head 180 W
	// worker1 250 W
	// worker2 250 W
}

func ExampleDiagnostics() {
	_, err := config.Load(config.Input{Dir: "testdata/example", Vars: []string{"worker=2"}, Kinds: kinds})
	fmt.Println(err)
	// Output: Unknown variable: --var sets "worker", which is not declared. Did you mean "workers"?
}
