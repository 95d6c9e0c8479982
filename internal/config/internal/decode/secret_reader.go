package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// secretReader evaluates the secret attributes of an accepted configuration. It has a scope of its own, in which
// whatever was withheld is read afresh, so that nothing read afresh can reach any other attribute. An error in that
// scope loses the secrets that depend on it, and nothing else.
type secretReader struct {
	*loader
	accepted *loader
	files    *currentFiles
	// exprs is by an expression's text, and members by a for_each and a name.
	exprs   map[string]*eval.Expr
	members map[*syntax.Attribute]map[string]eval.Each
}

func newSecretReader(accepted *loader, blocks map[string][]*syntax.Block, in Input) *secretReader {
	r := &secretReader{
		loader: newLoader(in, true), accepted: accepted, files: newCurrentFiles(blocks, in),
		exprs: map[string]*eval.Expr{}, members: map[*syntax.Attribute]map[string]eval.Each{},
	}
	var variables []*syntax.Block
	for _, block := range blocks["variable"] {
		variable := *block
		variable.Attributes = nil
		for _, attribute := range block.Attributes {
			variable.Attributes = append(variable.Attributes, r.current(attribute))
		}
		variables = append(variables, &variable)
	}
	r.setVariables(variables, in)
	for _, block := range blocks["locals"] {
		for _, attribute := range block.Attributes {
			r.scope.DeclareLocal(r.current(attribute))
		}
	}
	r.scope.Resolve(func() (map[string][]string, bool) { return nil, true })
	r.host.Tagged, r.host.OpenTags = accepted.host.Tagged, accepted.host.OpenTags
	return r
}

// current returns a copy of an accepted attribute, with what was withheld taken from the files.
func (r *secretReader) current(accepted *syntax.Attribute) *syntax.Attribute {
	attribute := *accepted
	attribute.Source, _ = r.files.source(accepted, "")
	attribute.Expr = syntax.ParseSource(attribute.Source)
	return &attribute
}

func (r *secretReader) compile(source string, options eval.Options) *eval.Expr {
	if r.exprs[source] == nil {
		r.exprs[source] = r.scope.Compile(syntax.ParseSource(source), options)
	}
	return r.exprs[source]
}

// freshField makes a field read its secret afresh.
func freshField[T any](r *secretReader, f *field[T], options eval.Options) *field[T] {
	read := func(source string, each *eval.Each) outcome[T] {
		v, cause := r.evaluate(r.compile(source, options), each)
		if cause == "" && v.IsNull() {
			return outcome[T]{}
		}
		if cause == "" {
			var report diag.Report
			value := f.valueType.decode(v, &site{report: &report, attribute: f.attribute, expr: r.compile(source, options)})
			cause = firstDetail(report.Diagnostics())
			if cause == "" {
				r.accepted.noteSecret(v)
				return outcome[T]{value, set}
			}
		}
		cause = fmt.Sprintf("%s at %s: %s", f.attribute.Name, f.attribute.Pos, strings.TrimSuffix(cause, "."))
		return outcome[T]{f.valueType.lost(r.accepted.lose(cause)), set}
	}
	source, isByNode := r.files.source(f.attribute, "")
	switch {
	case isByNode:
		f.afresh = func(each *eval.Each) outcome[T] {
			source, _ := r.files.source(f.attribute, each.Name)
			return read(source, each)
		}
	case r.compile(source, options).UsesEach():
		f.afresh = func(each *eval.Each) outcome[T] { return read(source, each) }
	default:
		f.constant = read(source, nil)
	}
	return f
}

// evaluate returns a value with no marks, or why there is none.
func (r *secretReader) evaluate(expr *eval.Expr, each *eval.Each) (v cty.Value, cause string) {
	if each != nil && each.ForEach != nil && expr.UsesEachValue() {
		member, found := r.member(each)
		if !found {
			return v, "it comes from the for_each of its block, which cannot be read or no longer has the node. Mend the inventory, or apply the change"
		}
		each = &member
	}
	if each == nil && expr.UsesEach() {
		return v, "each is not available here"
	}
	v, problem := expr.Value(each)
	switch {
	case problem != nil:
		return v, problem.Detail
	case v == cty.NilVal || !v.IsWhollyKnown():
		return v, cmp.Or(describeUnread(expr.Unread()), "a variable or a local that it uses has no value")
	}
	v, _ = v.UnmarkDeep()
	return v, ""
}

// member returns a node with each.value as it is now.
func (r *secretReader) member(accepted *eval.Each) (eval.Each, bool) {
	members, isRead := r.members[accepted.ForEach]
	if !isRead {
		list, _ := constant(r.loader, r.current(accepted.ForEach), forEachType)
		members = make(map[string]eval.Each, len(list))
		for _, m := range list {
			members[m.Name] = m.Each
		}
		r.members[accepted.ForEach] = members
	}
	member, found := members[accepted.Name]
	if !found {
		member, found = members[r.files.newName(accepted.Name)]
	}
	member.Host, member.Index = accepted.Host, accepted.Index
	return member, found
}

// describeUnread gives several causes, since an expression may pick one secret out of a map in which more are missing.
func describeUnread(unread eval.Unread) string {
	const most = 3
	var details []string
	for _, problem := range unread[:min(len(unread), most)] {
		details = append(details, problem.Detail)
	}
	return strings.Join(details, " ")
}

func firstDetail(problems []diag.Diagnostic) string {
	if i := slices.IndexFunc(problems, func(p diag.Diagnostic) bool { return !p.Warning }); i >= 0 {
		return problems[i].Detail
	}
	return ""
}

// isWithheld is false for an attribute that is stored as it was written.
func isWithheld(attribute *syntax.Attribute) bool { return inputs.HasWithheld(attribute.Source) }
