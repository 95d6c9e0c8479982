package decode

import (
	"errors"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
)

var forEachType = &Type[[]eval.Each]{Decode: decodeForEach, partlySensitive: true}

// ForEach evaluates the for_each of a block, and reports whether it is valid. It returns one item for each name.
func (b Body) ForEach() ([]eval.Each, bool) {
	attribute := b.Require("for_each")
	if attribute == nil {
		return nil, false
	}
	members, status := forEachType.Get(b, "for_each")
	// The members are changed below, so another block with the same text must not be given them.
	delete(b.decoder.constants, constantKey{forEachType, attribute.Source})
	b.decoder.Secrets.forEach = append(b.decoder.Secrets.forEach, attribute)
	for i := range members {
		members[i].ForEach = attribute
	}
	if status == Unset {
		b.Report.Errorf(attribute.Pos, "Invalid for_each", "for_each must not be null. For no nodes, write [].")
	}
	return members, status == Set
}

func decodeForEach(v cty.Value, at *Evaluation) []eval.Each {
	var members []eval.Each
	switch {
	case v.IsMarked() || at.expr.Tainted() && !funcs.IsMapping(v.Type()) && v.ContainsMarked():
		at.refuseSensitive()
	case funcs.IsMapping(v.Type()):
		members = membersOfMap(v, at)
	case funcs.IsSequence(v.Type()):
		members = ExpandHostLists(v.AsValueSlice(), at)
	default:
		members = ExpandHostLists([]cty.Value{v}, at)
	}
	// Maps and sets have no order of their own.
	if funcs.IsMapping(v.Type()) || v.Type().IsSetType() {
		slices.SortFunc(members, func(a, b eval.Each) int { return fleet.CompareNames(a.Name, b.Name) })
	}
	for i := range members {
		members[i].Index, members[i].Tainted, members[i].Unread = i, at.expr.Tainted(), at.expr.Unread()
	}
	return members
}

func membersOfMap(v cty.Value, at *Evaluation) []eval.Each {
	members := make([]eval.Each, 0, v.LengthInt())
	for key, value := range v.Elements() {
		name := key.AsString()
		if strings.ContainsAny(name, "[],") || name != strings.TrimSpace(name) {
			at.Must("have one node's name in each key, and %.60q has a bracket, a comma or a space. hosts() expands a host list", name)
			return nil
		}
		if name == "" {
			at.Must("have one node's name in each key, and one key is empty. Look for a row with no name")
			return nil
		}
		if _, err := fleet.ExpandHosts(name); err != nil {
			at.Must("have one node's name in each key, but %v", err)
			return nil
		}
		members = append(members, eval.Each{Host: fleet.Host{Name: name}, Value: value})
	}
	return members
}

// ExpandHostLists returns the names in some host lists, in the order written.
func ExpandHostLists(lists []cty.Value, at *Evaluation) []eval.Each {
	var members []eval.Each
	for _, list := range lists {
		if list.IsNull() || list.Type() != cty.String {
			at.Must("be a map, a list of names or a host list. Key a list of rows by name: { for row in ROWS : row.name => row }")
			return nil
		}
		hosts, err := fleet.ExpandHosts(list.AsString())
		if err == nil && len(members)+len(hosts) > fleet.MaxHosts {
			err = errors.New("the list stands for more than a million names: check its ranges")
		}
		if err != nil {
			at.AddAbout(list.AsString(), func(pos diag.Pos) diag.Diagnostic { return InvalidHostList(pos, err) })
			return nil
		}
		members = slices.Grow(members, len(hosts))
		for _, host := range hosts {
			members = append(members, eval.Each{Host: host, Value: cty.StringVal(host.Name)})
		}
	}
	return members
}

// InvalidHostList turns an error of fleet.ExpandHosts into a diagnostic.
func InvalidHostList(pos diag.Pos, err error) diag.Diagnostic {
	text := err.Error()
	return diag.Errorf(pos, "Invalid host list", "%s%s.", strings.ToUpper(text[:1]), text[1:])
}
