package config

import (
	"encoding/json"
	"fmt"

	"github.com/napctl/napctl/internal/managers/policy"
)

// management adds the managers' blocks. Their JSON has no secret. A field that a
// later version adds must be omitzero, and none may be renamed, since digests are stored.
func (s *summer) management(m *policy.Model, sums map[string]sum) {
	if m == nil {
		return
	}
	addEach(sums, "mo_class", m.Classes)
	addEach(sums, "am_class", m.Managers)
	addEach(sums, "policy", m.Policies)
	for name, policies := range m.Profiles {
		var r record
		for _, p := range policies {
			r = r.always("policy", p.Name)
		}
		sums[fmt.Sprintf("profile %q", name)] = r.sum()
	}
	for _, o := range m.Objects {
		sums[fmt.Sprintf("mo %q", o.Name)] = jsonRecord(o).list("nodes", s.fleet.Names(o.Nodes)).sum()
	}
	sums["the topology"] = jsonRecord([][][2]string{m.Over, m.Peers}).sum()
}

func addEach[T any](sums map[string]sum, blockType string, blocks map[string]T) {
	for name, block := range blocks {
		sums[fmt.Sprintf("%s %q", blockType, name)] = jsonRecord(block).sum()
	}
}

func jsonRecord[T any](value T) record {
	text, _ := json.Marshal(value) // The model holds only finite numbers.
	return record{}.always("json", string(text))
}
