package redact

import (
	"encoding/csv"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/table"
)

// sensitiveKey is the key of whatever is written within sensitive().
const sensitiveKey = "sensitive()"

// literal is a string or a number that is written in an expression.
type literal struct {
	hcl.Range
	// keys has the keys of the maps that enclose the literal.
	keys     []string
	isNumber bool
}

// literalsOf leaves out the texts that only name something: keys, and the paths and variables of file() and env().
func literalsOf(tree hclsyntax.Expression) []literal {
	w := &literalWalker{keys: map[hclsyntax.Node]string{}, skipped: map[hclsyntax.Node]bool{}}
	_ = hclsyntax.Walk(tree, w)
	return w.found
}

type literalWalker struct {
	found []literal
	// keys and skipped are about nodes that are yet to be entered, and path has those that have been.
	keys    map[hclsyntax.Node]string
	skipped map[hclsyntax.Node]bool
	path    []hclsyntax.Expression
}

// unwrapped is nil for a node that is no expression, and may not even be comparable.
func unwrapped(node hclsyntax.Node) hclsyntax.Expression {
	expr, _ := node.(hclsyntax.Expression)
	return expr
}

func (w *literalWalker) Exit(hclsyntax.Node) hcl.Diagnostics {
	w.path = w.path[:len(w.path)-1]
	return nil
}

func (w *literalWalker) Enter(node hclsyntax.Node) hcl.Diagnostics {
	w.path = append(w.path, unwrapped(node))
	if slices.ContainsFunc(w.path, func(e hclsyntax.Expression) bool { return w.skipped[e] }) {
		return nil
	}
	switch e := node.(type) {
	case *hclsyntax.TemplateExpr:
		if slices.ContainsFunc(e.Parts, isText) {
			w.add(e, false)
		}
	case *hclsyntax.LiteralValueExpr:
		if isText(e) || e.Val.Type() == cty.Number {
			w.add(e, e.Val.Type() == cty.Number)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			if key := constantText(item.KeyExpr); key != "" {
				w.skipped[item.KeyExpr], w.keys[item.ValueExpr] = true, key
			}
		}
	case *hclsyntax.IndexExpr:
		w.skipped[e.Key] = true
	case *hclsyntax.FunctionCallExpr:
		if place, names := map[string]int{"file": 0, "env": 0, "lookup": 1, "split": 0}[e.Name]; names && place < len(e.Args) {
			w.skipped[e.Args[place]] = true
		} else if e.Name == "sensitive" && len(e.Args) > 0 {
			w.keys[e.Args[0]] = sensitiveKey
		}
	}
	return nil
}

func (w *literalWalker) add(e hclsyntax.Expression, isNumber bool) {
	found := literal{Range: e.Range(), isNumber: isNumber}
	for _, outer := range w.path {
		if key, isKeyed := w.keys[outer]; isKeyed {
			found.keys = append(found.keys, key)
		}
	}
	w.found, w.skipped[e] = append(w.found, found), true
}

// isText is false of white space, as in trimsuffix(file("password"), "\n").
func isText(e hclsyntax.Expression) bool {
	value, isLiteral := e.(*hclsyntax.LiteralValueExpr)
	return isLiteral && value.Val.Type() == cty.String && strings.TrimSpace(value.Val.AsString()) != ""
}

// constantText is empty for an expression that is not a plain string.
func constantText(e hclsyntax.Expression) string {
	if key, isKey := e.(*hclsyntax.ObjectConsKeyExpr); isKey {
		if word := hcl.ExprAsKeyword(key.Wrapped); word != "" && !key.ForceNonLiteral {
			return word
		}
		e = key.Wrapped
	}
	if template, isTemplate := e.(*hclsyntax.TemplateExpr); isTemplate && len(template.Parts) == 1 && isText(template.Parts[0]) {
		return template.Parts[0].(*hclsyntax.LiteralValueExpr).Val.AsString()
	}
	return ""
}

// addKeys adds the names by which an expression picks from maps, as "password" in row.password.
func addKeys(keys map[string]bool, tree hclsyntax.Expression) {
	_ = hclsyntax.VisitAll(tree, func(node hclsyntax.Node) hcl.Diagnostics {
		var steps hcl.Traversal
		switch e := node.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			steps = e.Traversal
		case *hclsyntax.RelativeTraversalExpr:
			steps = e.Traversal
		case *hclsyntax.FunctionCallExpr:
			if e.Name == "lookup" && len(e.Args) > 1 {
				keys[constantText(e.Args[1])] = true
			} else if e.Name == "sensitive" {
				keys[sensitiveKey] = true
			}
		}
		for _, step := range steps {
			if attribute, isAttribute := step.(hcl.TraverseAttr); isAttribute {
				keys[attribute.Name] = true
			} else if index, isIndex := step.(hcl.TraverseIndex); isIndex && index.Key.Type() == cty.String {
				keys[index.Key.AsString()] = true
			}
		}
		return nil
	})
}

// withoutWritten withholds an expression that is wholly secret. In a map it keeps the entries that are references, such
// as env("NAME"), so that they still work if the file is lost.
func withoutWritten(source string) string {
	var edits []syntax.Edit
	if object, isObject := syntax.ParseSource(source).(*hclsyntax.ObjectConsExpr); isObject {
		for _, item := range object.Items {
			if at := item.ValueExpr.Range(); constantText(item.KeyExpr) == "" || strings.Contains(source, "<<") {
				return " " + inputs.WithheldCall
			} else if len(literalsOf(item.ValueExpr)) > 0 {
				edits = append(edits, syntax.Edit{From: at.Start.Byte, To: at.End.Byte, Text: inputs.WithheldCall})
			}
		}
		if len(edits) < len(object.Items) {
			return syntax.Apply(source, edits)
		}
	}
	return " " + inputs.WithheldCall
}

// withoutKey withholds all that is under a key of HCL or JSON, or in a column of a table. Any other text stays as it is.
func withoutKey(text string, isExpression bool, key string) string {
	if !isExpression {
		if value, err := funcs.DecodeJSON(text); err == nil {
			return jsonWithoutKey(text, value, key)
		}
		// The text of a variable may be an expression too.
		if !strings.HasPrefix(strings.TrimSpace(text), "{") && !strings.HasPrefix(strings.TrimSpace(text), "[") {
			return tableWithoutColumn(text, key)
		}
	}
	return withoutLiterals(text, func(l literal) bool { return slices.Contains(l.keys, key) })
}

func withoutLiterals(source string, isSecret func(literal) bool) string {
	tree := syntax.ParseSource(source)
	if tree == nil {
		return source
	}
	var edits []syntax.Edit
	for _, l := range literalsOf(tree) {
		if isSecret(l) && l.isNumber {
			edits = append(edits, syntax.Edit{From: l.Start.Byte, To: l.End.Byte, Text: inputs.WithheldCall})
		} else if isSecret(l) {
			edits = append(edits, syntax.Edit{From: l.Start.Byte, To: l.End.Byte, Text: strconv.Quote(inputs.WithheldText)})
		}
	}
	return syntax.Apply(source, edits)
}

func jsonWithoutKey(text string, value cty.Value, key string) string {
	isEdited := false
	value, _ = cty.Transform(value, func(path cty.Path, v cty.Value) (cty.Value, error) {
		if v.IsNull() {
			return cty.NullVal(cty.String), nil // An untyped null has no plain JSON form.
		}
		if !v.Type().IsPrimitiveType() || !slices.ContainsFunc(path, func(step cty.PathStep) bool { return step == cty.GetAttrStep{Name: key} }) {
			return v, nil
		}
		isEdited = true
		return cty.StringVal(inputs.WithheldText), nil
	})
	if edited, err := (ctyjson.SimpleJSONValue{Value: value}).MarshalJSON(); err == nil && isEdited {
		return string(edited)
	}
	return text
}

func tableWithoutColumn(text, name string) string {
	t, err := table.Parse(text)
	if err != nil || !slices.Contains(t.Columns, name) {
		return text
	}
	rows, column := [][]string{t.Columns}, slices.Index(t.Columns, name)
	for _, row := range t.Rows {
		if row.Cells[column] != "" {
			row.Cells[column] = inputs.WithheldText
		}
		rows = append(rows, row.Cells)
	}
	var edited strings.Builder
	writer := csv.NewWriter(&edited)
	writer.Comma = t.Separator // It decides what a cell such as 1,250 means.
	_ = writer.WriteAll(rows)  // A Builder does not fail.
	return edited.String()
}

// withoutValues withholds the texts of some secrets. In an expression it withholds each string that has one, or is a part of one.
func withoutValues(text string, isExpression bool, values []string) string {
	if isExpression {
		secrets := strings.Join(values, "\x00")
		return withoutLiterals(text, func(l literal) bool {
			written := constantText(syntax.ParseSource(text[l.Start.Byte:l.End.Byte]))
			return written != "" && (strings.Contains(secrets, written) || slices.ContainsFunc(values, func(v string) bool { return strings.Contains(written, v) }))
		})
	}
	var pairs []string
	// The longest goes first, since it may begin with another.
	for _, value := range slices.Backward(values) {
		pairs = append(pairs, value, inputs.WithheldText)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
