package syntax

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/napctl/napctl/internal/config/internal/diag"
)

// Format returns the file in the canonical layout, or its syntax errors.
func Format(file File) ([]byte, []diag.Diagnostic) {
	if _, problems := Parse(file); len(problems) > 0 {
		return nil, problems
	}
	formatted := hclwrite.Format(file.Text)
	// The result replaces the user's file, so the formatter is not taken on trust.
	if !bytes.Equal(formatted, file.Text) && !sameTokens(formatted, file.Text) {
		return nil, []diag.Diagnostic{diag.Errorf(diag.Pos{File: file.Name}, "Cannot format the file",
			"Formatting would change more than its spacing. Lay it out by hand.")}
	}
	return formatted, nil
}

func sameTokens(a, b []byte) bool {
	x, _ := hclsyntax.LexConfig(a, "", hcl.InitialPos)
	y, _ := hclsyntax.LexConfig(b, "", hcl.InitialPos)
	return slices.EqualFunc(x, y, func(s, t hclsyntax.Token) bool {
		return s.Type == t.Type && bytes.Equal(s.Bytes, t.Bytes)
	})
}
