package exec

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Inspect looks for the programs of the commands, and runs none. It shows no argument, since a user may have written a password there.
func (p provider) Inspect(_ context.Context, device fleet.Device) (found providers.Inspection, _ error) {
	if device.Settings.Has("via") {
		found.Add("commands", "run over SSH, so their programs were not looked for")
		return found, nil
	}
	for _, op := range device.Operations {
		name := attributeOf[op]
		program := device.Settings.Get(name).TextList[0]
		path := program
		if strings.Contains(program, "/") && !filepath.IsAbs(program) {
			path, _ = filepath.Abs(filepath.Join(p.dir, program))
		}
		if _, err := exec.LookPath(path); err != nil {
			found.Warnf("the %s command will fail, since %s is missing or cannot be run by this user", name, program)
		} else {
			found.Add(name+" command", program+" (not tried)")
		}
	}
	return found, nil
}
