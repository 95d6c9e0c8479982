package syntax

import (
	"bytes"
	"iter"
	"regexp"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/napctl/napctl/internal/config/internal/diag"
)

// piece is whole lines of a file that can be parsed by themselves.
type piece struct {
	file string
	line int
	text []byte
	// refusal is set if the piece must not reach the parser.
	refusal *diag.Diagnostic
}

func (p piece) start() hcl.Pos { return hcl.Pos{Line: p.line, Column: 1} }

// likelyBlockEnd finds a line that probably closes a block at the top level.
var likelyBlockEnd = regexp.MustCompile(`\n(?:[a-z][^\n]*)?\}\r?\n`)

// maxTokens bounds what the lexer is given at once. A token takes a hundred bytes, and several times that while their list grows.
const maxTokens = 5_000_000

// hasTooManyTokens counts words, symbols and line breaks without the lexer, and so those in strings and comments too.
func hasTooManyTokens(text []byte) bool {
	if len(text) <= maxTokens {
		return false
	}
	count, inWord := 0, false
	for _, b := range text {
		isLetter := b == '_' || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))
		if isLetter && !inWord || !isLetter && b != ' ' && b != '\t' {
			count++
		}
		inWord = isLetter
	}
	return count > maxTokens
}

// split cuts p between top-level blocks, into pieces of at least size bytes.
// A cut is guessed from the text and confirmed on the tokens.
func (p piece) split(size int) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for rest := p; len(rest.text) > 0; {
			next := rest
			// Doubling keeps the work linear when guesses keep failing.
			for least, closed := size, false; !closed; least = 2 * len(next.text) {
				next.text = rest.text
				if least < len(rest.text) {
					if match := likelyBlockEnd.FindIndex(rest.text[least:]); match != nil {
						next.text = rest.text[:least+match[1]]
					}
				}
				if hasTooManyTokens(next.text) {
					next.text, next.refusal = rest.text, new(diag.Errorf(diag.Pos{File: next.file, Line: next.line}, "Block too large",
						"From here, more than %d words and symbols come before a line that closes a block. "+
							"Check that this file is HCL. Split the block, or read its data with jsondecode(file(...)).", maxTokens))
					break
				}
				tokens, _ := hclsyntax.LexConfig(next.text, next.file, next.start())
				closed, next.refusal = checkNesting(tokens, true)
				closed = closed || len(next.text) == len(rest.text)
			}
			if !yield(next) {
				return
			}
			rest.line += bytes.Count(next.text, []byte("\n"))
			rest.text = rest.text[len(next.text):]
		}
	}
}
