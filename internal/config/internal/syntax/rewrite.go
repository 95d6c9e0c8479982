package syntax

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/napctl/napctl/internal/config/internal/diag"
)

// Rewrite returns a file that parses, without its comments and with the expressions that edit gives for some of its
// attributes. top is the block at the top of the file that the attribute is in. Every line keeps its number.
func Rewrite(file File, edit func(top *Block, attribute *Attribute) (source string, isEdited bool)) string {
	var whole strings.Builder
	for p := range (piece{file: file.Name, line: 1, text: file.Text}).split(pieceBytes) {
		var edits []Edit
		var visit func(top *Block, body Body)
		visit = func(top *Block, body Body) {
			for _, attribute := range body.Attributes {
				if source, isEdited := edit(top, attribute); isEdited {
					edits = append(edits, Edit{attribute.offset, attribute.offset + len(attribute.Source), source})
				}
			}
			for _, block := range body.Blocks {
				visit(top, block.Body)
			}
		}
		for _, top := range p.parse().body.Blocks {
			visit(top, top.Body)
		}
		whole.WriteString(WithoutComments(Apply(string(p.text), edits)))
	}
	return whole.String()
}

// Edit puts Text in the place of the bytes From up to To.
type Edit struct {
	From, To int
	Text     string
}

// Apply makes edits that do not overlap. Lines keep their numbers: lost line breaks are added back inside parentheses.
func Apply(text string, edits []Edit) string {
	slices.SortFunc(edits, func(a, b Edit) int { return a.From - b.From })
	var edited strings.Builder
	done := 0
	for _, edit := range edits {
		if lost := strings.Count(text[edit.From:edit.To], "\n") - strings.Count(edit.Text, "\n"); lost > 0 {
			edit.Text = "(" + edit.Text + strings.Repeat("\n", lost) + ")"
		}
		edited.WriteString(text[done:edit.From] + edit.Text)
		done = edit.To
	}
	return edited.String() + text[done:]
}

// WithoutComments drops the comments, since one may hold an old password.
func WithoutComments(text string) string {
	if !strings.ContainsAny(text, "#/") {
		return text
	}
	tokens, _ := hclsyntax.LexConfig([]byte(text), "", hcl.InitialPos)
	var kept strings.Builder
	done := 0
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenComment {
			continue
		}
		breaks := strings.Repeat("\n", bytes.Count(token.Bytes, []byte("\n")))
		if bytes.HasPrefix(token.Bytes, []byte("/*")) {
			breaks = "/*" + breaks + "*/" // Such a comment does not end its line.
		}
		kept.WriteString(text[done:token.Range.Start.Byte] + breaks)
		done = token.Range.End.Byte
	}
	return kept.String() + text[done:]
}

// ParseSource parses an attribute's Source again, since a tree can be compiled only once. It returns nil if it is no expression.
func ParseSource(source string) hclsyntax.Expression {
	// A heredoc ends only with its last line.
	tree, diagnostic := ParseExpression(File{Text: []byte(source + "\n")})
	if diagnostic != nil {
		return nil
	}
	return tree
}

// Format returns the file in the canonical layout, or its syntax errors.
func Format(file File) ([]byte, []diag.Diagnostic) {
	if _, diagnostics := Parse(file); len(diagnostics) > 0 {
		return nil, diagnostics
	}
	formatted := hclwrite.Format(file.Text)
	// The result replaces the user's file, so check that only the spacing has changed.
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
