package config

import (
	"encoding/json"

	"github.com/napctl/napctl/internal/config/internal/management"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

var managementBlock = blockType{
	names: management.BlockTypes,
	decode: func(l *loader, blocks []*syntax.Block) {
		l.site.Management = management.Decode(l.Decoder, l.nodes.NamesType, blocks)
	},
	digest: digestManagement,
}

// digestManagement adds the managers' blocks as JSON, which has no secrets. Digests are stored, so no field of the
// model may be renamed, and a new field must be omitzero.
func digestManagement(d *digester, s *Site) {
	m := s.Management
	if m == nil {
		return
	}
	addEach(d, "mo_class", m.Classes)
	addEach(d, "am_class", m.Managers)
	addEach(d, "policy", m.Policies)
	for name, policies := range m.Profiles {
		var r record
		for _, p := range policies {
			r = r.always("policy", p.Name)
		}
		d.addNamed("profile", name, r)
	}
	for _, o := range m.Objects {
		d.addNamed("mo", o.Name, jsonRecord(o).list("nodes", s.Fleet.Names(o.Nodes)))
	}
	d.add("the topology", jsonRecord([][][2]string{m.Over, m.Peers}))
}

func addEach[T any](d *digester, typeName string, blocks map[string]T) {
	for name, block := range blocks {
		d.addNamed(typeName, name, jsonRecord(block))
	}
}

func jsonRecord[T any](value T) record {
	text, _ := json.Marshal(value) // The model holds only finite numbers.
	return record{}.always("json", string(text))
}
