package syntax

import (
	"bytes"
	"iter"
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/napctl/napctl/config/internal/diag"
)

// piece is whole lines of a file that can be parsed by themselves.
type piece struct {
	file string
	line int
	text []byte
	// refusal is set if the piece must not reach the parser.
	refusal *diag.Problem
}

func (p piece) start() hcl.Pos { return hcl.Pos{Line: p.line, Column: 1} }

// likelyBlockEnd finds a line that probably closes a block at the top level.
var likelyBlockEnd = regexp.MustCompile(`\n(?:[a-z][^\n]*)?\}\r?\n`)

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
