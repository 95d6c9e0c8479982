// Package syntax parses and formats HCL text. It refuses what would overflow
// the parser's stack, and its errors quote nothing from the source.
package syntax

import (
	"bytes"
	"regexp"
	"runtime"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
)

// MaxFileBytes is the size of the largest file that a configuration may read.
const MaxFileBytes = 64 << 20

// maxLineBytes keeps from the lexer what is plainly not HCL, whose tokens could take gigabytes.
const maxLineBytes = 4 << 20

// File is UTF-8 text and the name that errors give it.
type File struct {
	Name string
	Text []byte
}

// Body is the content of a block or of some files, in source order.
type Body struct {
	Attributes []*Attribute
	Blocks     []*Block
}

// Attribute returns the attribute of that name, or nil.
func (b Body) Attribute(name string) *Attribute {
	if i := slices.IndexFunc(b.Attributes, func(a *Attribute) bool { return a.Name == name }); i >= 0 {
		return b.Attributes[i]
	}
	return nil
}

// BlocksOf returns the blocks of some types, in source order.
func BlocksOf(blocks []*Block, types ...string) []*Block {
	return slices.DeleteFunc(slices.Clone(blocks), func(b *Block) bool { return !slices.Contains(types, b.Type) })
}

// Block is a block, without most of the ranges that make HCL's own so large.
type Block struct {
	Type   string
	Labels []string
	Pos    diag.Pos
	Body
}

// Attribute is a name and its expression.
type Attribute struct {
	Name string
	Pos  diag.Pos
	Expr hclsyntax.Expression
	// Source is the expression's text. Never show it, since it may hold a secret.
	Source string
	// offset is where Source begins in the piece that was parsed.
	offset int
}

// pieceBytes is roughly how much text is parsed at once. A piece's tokens take some fifty times its size in memory.
const pieceBytes = 32 << 10

type parsed struct {
	body        Body
	diagnostics []diag.Diagnostic
}

// Parse reads files in parallel into one body. Blocks with a syntax error are
// left out of it.
func Parse(files ...File) (Body, []diag.Diagnostic) {
	var results []*parsed
	var workers sync.WaitGroup
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, file := range files {
		if line := firstLongLine(file.Text); line > 0 {
			results = append(results, &parsed{diagnostics: []diag.Diagnostic{diag.Errorf(diag.Pos{File: file.Name, Line: line}, "Line too long",
				"A line is at most %d MiB. Break it, or read its data with jsondecode(file(...)).", maxLineBytes>>20)}})
			continue
		}
		for p := range (piece{file: file.Name, line: 1, text: file.Text}).split(pieceBytes) {
			result := &parsed{}
			results = append(results, result)
			slots <- struct{}{}
			workers.Go(func() {
				*result = p.parseAroundErrors()
				<-slots
			})
		}
	}
	workers.Wait()
	return join(results)
}

// firstLongLine returns 0 if there is none.
func firstLongLine(text []byte) int {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if len(line) > maxLineBytes {
			return number
		}
	}
	return 0
}

func join(results []*parsed) (body Body, diagnostics []diag.Diagnostic) {
	for _, result := range results {
		body.Attributes = append(body.Attributes, result.body.Attributes...)
		body.Blocks = append(body.Blocks, result.body.Blocks...)
		diagnostics = append(diagnostics, result.diagnostics...)
	}
	return body, diagnostics
}

// parseAroundErrors parses block by block once there is an error. The parser's later errors mostly follow from its
// first, so this reports the first error of each block.
func (p piece) parseAroundErrors() parsed {
	whole := p.parse()
	if len(whole.diagnostics) == 0 {
		return whole
	}
	var results []*parsed
	for part := range p.split(0) {
		results = append(results, new(part.parse()))
	}
	if body, diagnostics := join(results); len(diagnostics) > 0 {
		return parsed{body, diagnostics}
	}
	return whole
}

func (p piece) parse() parsed {
	if p.limitError != nil {
		return parsed{diagnostics: []diag.Diagnostic{*p.limitError}}
	}
	file, diags := hclsyntax.ParseConfig(p.text, p.file, p.start())
	if diags.HasErrors() {
		return parsed{diagnostics: []diag.Diagnostic{firstError(diags)}}
	}
	return parsed{body: convertBody(file.Body.(*hclsyntax.Body), string(p.text))}
}

func convertBody(body *hclsyntax.Body, text string) Body {
	var b Body
	for _, a := range body.Attributes {
		source := text[a.EqualsRange.End.Byte:a.SrcRange.End.Byte]
		b.Attributes = append(b.Attributes, &Attribute{a.Name, diag.At(a.NameRange), a.Expr, source, a.EqualsRange.End.Byte})
	}
	slices.SortFunc(b.Attributes, func(x, y *Attribute) int { return x.Pos.Compare(y.Pos) })
	for _, block := range body.Blocks {
		for i, label := range block.Labels {
			// Every string value is normalised, and a name must match its label.
			block.Labels[i] = cty.NormalizeString(label)
		}
		b.Blocks = append(b.Blocks, &Block{block.Type, block.Labels, diag.At(block.TypeRange), convertBody(block.Body, text)})
	}
	return b
}

// ParseExpression reads text that is one expression.
func ParseExpression(file File) (hclsyntax.Expression, *diag.Diagnostic) {
	tokens, _ := hclsyntax.LexExpression(file.Text, file.Name, hcl.InitialPos)
	if _, refusal := checkNesting(tokens, false); refusal != nil {
		return nil, refusal
	}
	expr, diags := hclsyntax.ParseExpression(file.Text, file.Name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, new(firstError(diags))
	}
	return expr, nil
}

// ownDetails replaces the parser's details that quote the source, any part of which may be a password.
var ownDetails = map[string]string{
	"Invalid escape sequence":          `A backslash in a string must start \n, \r, \t, \", \\, \uNNNN or \UNNNNNNNN. Write a backslash itself as \\.`,
	"Invalid template control keyword": `After %{ must come if, else, endif, for or endfor. Write those two characters themselves as %%{.`,
	"Invalid legacy index syntax":      "Write an index in brackets, such as [0], and put text or an address in double quotes.",
	"Invalid number literal":           "This is not a number. Put text or an address in double quotes.",
	"Argument definition required":     "A block on one line holds only one attribute, written name = value. Put a nested block on a line of its own.",
	"Invalid character encoding":       "This is not UTF-8 text. Save the file as UTF-8.",
	"Invalid character":                "This character has no place outside a string. Use straight double quotes, and retype the spot if it was pasted: a no-break space or a control code may be invisible.",
	"Invalid multi-line string":        "A string is not closed on its line. Add the missing double quote.",
}

// quotedWord finds a name that the parser has copied into a detail.
var quotedWord = regexp.MustCompile(` "[\pL_][\pL\pN_-]*"`)

// keywords are what the parser quotes of the language itself.
var keywords = []string{` "if"`, ` "else"`, ` "endif"`, ` "for"`, ` "endfor"`, ` "in"`}

func firstError(diags hcl.Diagnostics) diag.Diagnostic {
	first := diags[0]
	diagnostic := diag.Diagnostic{Summary: first.Summary, Detail: ownDetails[first.Summary]}
	if first.Subject != nil {
		diagnostic.Pos = diag.At(*first.Subject)
	}
	if diagnostic.Detail == "" {
		diagnostic.Detail = quotedWord.ReplaceAllStringFunc(first.Detail, func(word string) string {
			if slices.Contains(keywords, word) {
				return word
			}
			return ""
		})
	}
	return diagnostic
}
