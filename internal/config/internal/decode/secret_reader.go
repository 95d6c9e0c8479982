package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// secretReader evaluates the secret attributes of an accepted configuration from the current files and environment. It
// has its own scope, so that nothing which it reads can reach an attribute that is not secret. An error in that scope
// loses only the secrets that depend on it.
type secretReader struct {
	*Decoder
	accepted *Decoder
	files    *currentFiles
	// exprs caches expressions by their text. members caches the items of each for_each by name.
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
	r.Environment.Tagged, r.Environment.OpenTags = accepted.Environment.Tagged, accepted.Environment.OpenTags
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
	v, diagnostic := expr.Value(each)
	switch {
	case diagnostic != nil:
		return v, diagnostic.Detail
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
	for _, diagnostic := range unread[:min(len(unread), most)] {
		details = append(details, diagnostic.Detail)
	}
	return strings.Join(details, " ")
}

// currentFiles looks in the current *.hcl files for the secrets that were literals in the accepted files. It matches
// blocks by type and labels, never by position, since another node's env could name another machine.
type currentFiles struct {
	// within has, for each withheld attribute, the accepted blocks that enclose it, outermost first.
	within map[*syntax.Attribute][]*syntax.Block
	index  func() blockIndex
}

// blockIndex has the top-level blocks of the current files, except for those with syntax errors.
type blockIndex struct {
	byHeading map[string][]*syntax.Block
	// byNode has the block of each node's name. newNames maps old names to new ones, as moved blocks do.
	byNode   func() map[string]*syntax.Block
	newNames map[string]string
}

func newCurrentFiles(accepted []*syntax.Block, in Source) *currentFiles {
	c := &currentFiles{within: map[*syntax.Attribute][]*syntax.Block{}, index: sync.OnceValue(func() blockIndex { return indexFiles(in) })}
	var visit func(path []*syntax.Block)
	visit = func(path []*syntax.Block) {
		block := path[len(path)-1]
		for _, attribute := range block.Attributes {
			if inputs.HasWithheld(attribute.Source) {
				c.within[attribute] = slices.Clone(path)
			}
		}
		for _, nested := range block.Blocks {
			visit(append(path, nested))
		}
	}
	for _, block := range accepted {
		visit([]*syntax.Block{block})
	}
	return c
}

func typeAndLabels(block *syntax.Block) string {
	return block.Type + "\x00" + strings.Join(block.Labels, "\x00")
}

func indexFiles(in Source) blockIndex {
	in.Accepted = nil
	body, _ := syntax.Parse(newDecoder(in, false).readSources()...) // Blocks with an error are left out, and their secrets are lost.
	index := blockIndex{byHeading: map[string][]*syntax.Block{}, newNames: map[string]string{}}
	for _, block := range body.Blocks {
		index.byHeading[typeAndLabels(block)] = append(index.byHeading[typeAndLabels(block)], block)
		if from, to := hostsIn(block, "from"), hostsIn(block, "to"); block.Type == "moved" && len(from) == len(to) {
			for i := range from {
				index.newNames[from[i].Name] = to[i].Name
			}
		}
	}
	index.byNode = sync.OnceValue(func() map[string]*syntax.Block {
		byNode := map[string]*syntax.Block{}
		for _, block := range body.Blocks {
			if block.Type != "node" || len(block.Labels) != 1 || len(byNode) > fleet.MaxHosts {
				continue
			}
			hosts, _ := fleet.ExpandHosts(block.Labels[0])
			for _, host := range hosts {
				byNode[host.Name] = block
			}
		}
		return byNode
	})
	return index
}

// hostsIn reads an attribute that is a plain host list.
func hostsIn(block *syntax.Block, name string) (hosts []fleet.Host) {
	if attribute := block.Attribute(name); attribute != nil && !strings.ContainsAny(attribute.Source, "({") {
		if v, _ := attribute.Expr.Value(nil); v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
			hosts, _ = fleet.ExpandHosts(v.AsString())
		}
	}
	return hosts
}

func (c *currentFiles) newName(node string) string { return c.index().newNames[node] }

// source returns the current text of an accepted attribute. If the files no longer have the attribute, it returns the
// accepted text, in which only the literal secrets are lost. isByNode says that the label of the attribute's node block
// has changed, so that the answer depends on the node.
func (c *currentFiles) source(attribute *syntax.Attribute, node string) (source string, isByNode bool) {
	path := c.within[attribute]
	if path == nil {
		return attribute.Source, false
	}
	index := c.index()
	candidates := index.byHeading[typeAndLabels(path[0])]
	isByNode = path[0].Type == "node" && len(candidates) == 0
	if isByNode {
		if block := cmp.Or(index.byNode()[node], index.byNode()[index.newNames[node]]); block != nil {
			candidates = []*syntax.Block{block}
		}
	}
	var found []*syntax.Attribute
	for _, block := range candidates {
		if current := findCurrentAttribute(block, path, attribute.Name); current != nil {
			found = append(found, current)
		}
	}
	if len(found) != 1 {
		// The placeholder must fail when it is evaluated, so that it is never used as a secret.
		return strings.ReplaceAll(attribute.Source, strconv.Quote(inputs.WithheldText), inputs.WithheldCall), isByNode
	}
	return found[0].Source, isByNode
}

// findCurrentAttribute follows a path of accepted blocks down a current block. Blocks with the same type and labels are
// matched by their order. It returns nil if their number has changed.
func findCurrentAttribute(current *syntax.Block, path []*syntax.Block, name string) *syntax.Attribute {
	for i, accepted := range path[1:] {
		alike := func(parent *syntax.Block) []*syntax.Block {
			return slices.DeleteFunc(slices.Clone(parent.Blocks), func(b *syntax.Block) bool { return typeAndLabels(b) != typeAndLabels(accepted) })
		}
		before, now := alike(path[i]), alike(current)
		if len(before) != len(now) {
			return nil
		}
		current = now[slices.Index(before, accepted)]
	}
	return current.Attribute(name)
}
