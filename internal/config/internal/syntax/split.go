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
	// limitError is set if the piece breaks a limit, and must not reach the parser.
	limitError *diag.Diagnostic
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
					next.text, next.limitError = rest.text, new(diag.Errorf(diag.Pos{File: next.file, Line: next.line}, "Block too large",
						"From here, more than %d words and symbols come before a line that closes a block. "+
							"Check that this file is HCL. Split the block, or read its data with jsondecode(file(...)).", maxTokens))
					break
				}
				tokens, _ := hclsyntax.LexConfig(next.text, next.file, next.start())
				closed, next.limitError = checkNesting(tokens, true)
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

const (
	// MaxDepth is how deeply anything in a configuration may nest.
	MaxDepth = 100
	// MaxDigits is the length of the longest number. Reading one is quadratic.
	MaxDigits = 400
	// maxChain bounds the operators in one expression, since each is a level
	// of the tree that the parser and the evaluator recurse over.
	maxChain = 1000
)

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote:          hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:        hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// level is one open bracket, brace, parenthesis, string or template sequence.
type level struct {
	closer hclsyntax.TokenType
	// lineEnds says that a new line ends an expression here.
	lineEnds bool
	// depth and chain are the running totals, and baseChain is the chain of the
	// enclosing levels.
	depth, chain, baseChain int
	// directives counts the open %{if} and %{for} of a string.
	directives int
}

// checkNesting refuses tokens that nest too deeply, and reports whether all
// that they open is closed.
func checkNesting(tokens hclsyntax.Tokens, isBody bool) (closed bool, refusal *diag.Diagnostic) {
	levels := []level{{lineEnds: isBody}}
	openComment := false
	for i, token := range tokens {
		top := &levels[len(levels)-1]
		switch token.Type {
		case hclsyntax.TokenComma:
			top.chain = top.baseChain
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if top.lineEnds && token.Bytes[len(token.Bytes)-1] == '\n' {
				top.chain = top.baseChain
			}
		case hclsyntax.TokenTemplateControl:
			switch nextWord(tokens[i+1:]) {
			case "if", "for":
				top.directives++
			case "endif", "endfor":
				top.directives = max(0, top.directives-1)
			}
		case hclsyntax.TokenSlash:
			// The lexer sees a comment only if it also sees its end.
			next := tokens[i+1]
			openComment = openComment || next.Type == hclsyntax.TokenStar && next.Range.Start == token.Range.End
			top.chain++
		case hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenPercent,
			hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenBang, hclsyntax.TokenQuestion,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq, hclsyntax.TokenDot, hclsyntax.TokenOBrack:
			top.chain++
		}
		if closer, opens := closers[token.Type]; opens {
			inner := level{closer: closer, depth: top.depth + top.directives, chain: top.chain, baseChain: top.chain}
			inner.lineEnds = token.Type == hclsyntax.TokenOBrace && nextWord(tokens[i+1:]) != "for"
			if token.Type != hclsyntax.TokenOQuote && token.Type != hclsyntax.TokenOHeredoc {
				inner.depth++
			}
			levels = append(levels, inner)
		} else if len(levels) > 1 && token.Type == top.closer {
			levels = levels[:len(levels)-1]
		}
		if refusal == nil {
			refusal = checkLimits(&levels[len(levels)-1], &tokens[i])
		}
	}
	return len(levels) == 1 && !openComment, refusal
}

func checkLimits(top *level, token *hclsyntax.Token) *diag.Diagnostic {
	pos := diag.At(token.Range)
	switch {
	case top.depth > MaxDepth:
		return new(diag.Errorf(pos, "Nested too deeply",
			"Brackets, braces, parentheses and templates may nest at most %d deep. Close those left open, or flatten the expression.", MaxDepth))
	case top.chain > maxChain:
		return new(diag.Errorf(pos, "Nested too deeply",
			"One expression may chain at most %d operators. Split it into locals.", maxChain))
	case (token.Type == hclsyntax.TokenComment || token.Type == hclsyntax.TokenInvalid) &&
		bytes.Count(token.Bytes, []byte("\r")) > bytes.Count(token.Bytes, []byte("\r\n")):
		// A comment would otherwise swallow the rest of such a file in silence.
		return new(diag.Errorf(pos, "Invalid line ending", "A line ends with a carriage return alone. Save the file with Unix or Windows line endings."))
	case token.Type == hclsyntax.TokenNumberLit && len(token.Bytes) > MaxDigits:
		return new(diag.Errorf(pos, "Number out of range", "A number has at most %d digits. Put text in double quotes.", MaxDigits))
	}
	return nil
}

// nextWord returns the identifier that tokens start with, if they do.
func nextWord(tokens hclsyntax.Tokens) string {
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
		case hclsyntax.TokenIdent:
			return string(token.Bytes)
		default:
			return ""
		}
	}
	return ""
}
