package decode

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
)

// standIn takes the place of a withheld setting while its provider describes the device.
var standIn = &fleet.Setting{Secret: fleet.NewSecret(fleet.StandInSecret)}

// withheldStatus says whether a secret attribute would be set, given its value
// without secrets. An error may stem from their absence, so it counts as set.
// So does the null in try(env("NAME"), null), but not a null in an inventory.
func withheldStatus(v cty.Value, expr *eval.Expr) status {
	if v != cty.NilVal && v.IsNull() && (expr.UsesEach() || len(expr.Unread()) == 0) {
		return unset
	}
	return set
}

// refuseUnknown reports a value that is no secret and yet lacks one. The values
// of a for_each map may lack one: each attribute that uses them is judged later.
func (s *site) refuseUnknown(v cty.Value, partlySensitive bool) bool {
	if !s.expr.MayBeUnknown() || v.IsKnown() && partlySensitive && funcs.IsMapping(v.Type()) || v.IsWhollyKnown() {
		return false
	}
	if unread := s.expr.Unread(); len(unread) > 0 {
		s.report.Add(unread...)
	} else {
		s.refuseSensitive()
	}
	return true
}
