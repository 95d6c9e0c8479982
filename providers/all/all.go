// Package all is the registry of providers.
package all

import (
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/ec2"
	"github.com/napctl/napctl/providers/exec"
	"github.com/napctl/napctl/providers/http"
	"github.com/napctl/napctl/providers/ipmi"
	"github.com/napctl/napctl/providers/libvirt"
	"github.com/napctl/napctl/providers/redfish"
	"github.com/napctl/napctl/providers/reported"
	"github.com/napctl/napctl/providers/sim"
	"github.com/napctl/napctl/providers/snmp"
	"github.com/napctl/napctl/providers/tcp"
	"github.com/napctl/napctl/providers/wol"
)

// Kinds returns every provider, in order of name.
func Kinds() []providers.Kind {
	return []providers.Kind{
		ec2.Kind(),
		exec.Kind(),
		http.Kind(),
		ipmi.Kind(),
		libvirt.Kind(),
		redfish.Kind(),
		reported.Kind(),
		sim.Kind(),
		snmp.Kind(),
		tcp.Kind(),
		wol.Kind(),
	}
}
