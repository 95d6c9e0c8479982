package decode

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// secretReader evaluates the secret attributes of an accepted configuration. It has a scope of its own, in which
// whatever was withheld is read afresh, so that nothing read afresh can reach any other attribute. An error in that
// scope loses the secrets that depend on it, and nothing else.
type secretReader struct {
	*Decoder
	accepted *Decoder
	files    *currentFiles
	// exprs is by an expression's text, and members by a for_each and a name.
	exprs   map[string]*eval.Expr
	members map[*syntax.Attribute]map[string]eval.Each
}

func newSecretReader(accepted *Decoder, blocks []*syntax.Block) *secretReader {
	r := &secretReader{
		Decoder: newDecoder(accepted.Source, true), accepted: accepted, files: newCurrentFiles(blocks, accepted.Source),
		exprs: map[string]*eval.Expr{}, members: map[*syntax.Attribute]map[string]eval.Each{},
	}
	var variables []*syntax.Block
	for _, block := range syntax.BlocksOf(blocks, "variable") {
		variable := *block
		variable.Attributes = nil
		for _, attribute := range block.Attributes {
			variable.Attributes = append(variable.Attributes, r.current(attribute))
		}
		variables = append(variables, &variable)
	}
	r.setVariables(variables)
	for _, block := range syntax.BlocksOf(blocks, "locals") {
		for _, attribute := range block.Attributes {
			r.Scope.DeclareLocal(r.current(attribute))
		}
	}
	r.Scope.Resolve(func() (map[string][]string, bool) { return nil, true })
	r.Host.Tagged, r.Host.OpenTags = accepted.Host.Tagged, accepted.Host.OpenTags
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
		r.exprs[source] = r.Scope.Compile(syntax.ParseSource(source), options)
	}
	return r.exprs[source]
}

// rereadField makes a field take its secret from the current files and environment.
func rereadField[T any](r *secretReader, f *Field[T], options eval.Options) *Field[T] {
	read := func(source string, each *eval.Each) outcome[T] {
		v, cause := r.evaluate(r.compile(source, options), each)
		if cause == "" && v.IsNull() {
			return outcome[T]{}
		}
		if cause == "" {
			var report diag.Report
			value := f.valueType.Decode(v, &Evaluation{Report: &report, Attribute: f.Attribute, expr: r.compile(source, options)})
			fault := diag.FirstError(report.Diagnostics())
			if fault == nil {
				r.accepted.Secrets.noteValue(v)
				return outcome[T]{value, Set}
			}
			cause = fault.Detail
		}
		cause = fmt.Sprintf("%s at %s: %s", f.Attribute.Name, f.Attribute.Pos, strings.TrimSuffix(cause, "."))
		return outcome[T]{f.valueType.Lost(r.accepted.Secrets.Lose(cause)), Set}
	}
	source, isByNode := r.files.source(f.Attribute, "")
	switch {
	case isByNode:
		f.reread = func(each *eval.Each) outcome[T] {
			source, _ := r.files.source(f.Attribute, each.Name)
			return read(source, each)
		}
	case r.compile(source, options).UsesEach():
		f.reread = func(each *eval.Each) outcome[T] { return read(source, each) }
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
		list, _ := newField(r.Decoder, r.current(accepted.ForEach), forEachType, eval.Options{}).Get(nil)
		members = make(map[string]eval.Each, len(list))
		for _, m := range list {
			members[m.Name] = m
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
