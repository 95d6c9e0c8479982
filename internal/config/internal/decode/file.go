package decode

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// ReadFileOf reads the file whose path is an attribute's value. It goes through file(), so that the accepted configuration has the text.
func (d *Decoder) ReadFileOf(attribute *syntax.Attribute) (path, text string, status Status) {
	path, status = newField(d, attribute, Path, eval.Options{}).Get(nil)
	if status != Set {
		return path, "", status
	}
	call, at := *attribute, attribute.Expr.Range()
	call.Source = "file(" + attribute.Source + ")"
	call.Expr = &hclsyntax.FunctionCallExpr{
		Name: "file", NameRange: at, OpenParenRange: at, CloseParenRange: at,
		Args: []hclsyntax.Expression{&hclsyntax.LiteralValueExpr{Val: cty.StringVal(path), SrcRange: at}},
	}
	text, status = newField(d, &call, Text, eval.Options{}).Get(nil)
	return path, text, status
}
