package slurm

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// way is one way to meet a --constraint.
type way struct {
	constraint scheduler.Constraint
	quotas     []scheduler.Quota
}

// narrow returns a chunk that meets the constraint in this way.
func (w way) narrow(chunk scheduler.Chunk) scheduler.Chunk {
	chunk.Constraint, chunk.Quotas = w.constraint, w.quotas
	counted := 0
	for _, quota := range w.quotas {
		counted += min(quota.Nodes, math.MaxInt32)
	}
	// Slurm 25.11 may list a bound that leaves out the counts, and then goes past it.
	if chunk.MostNodes > 0 {
		chunk.MostNodes = max(chunk.MostNodes, counted)
	}
	return chunk
}

var constraintToken = regexp.MustCompile(`[][()&|,]|\*\d+|[^][()&|,*\s]+`)

// maxConstraintTokens is far more than any job has. It bounds the parser's recursion.
const maxConstraintTokens = 1000

// parseConstraint reads Slurm's grammar. The operators & and | apply from left to right, and parentheses group.
// "gpu*2" asks that two of the nodes have a feature. "[rack1|rack2]" asks that all have the same one, and so
// gives a way for each. A text that cannot be read constrains nothing, and the scheduler's verdict makes up for that.
func parseConstraint(text string) []way {
	p := constraintParser{constraintToken.FindAllString(text, maxConstraintTokens+1)}
	if len(p.tokens) == 0 || len(p.tokens) > maxConstraintTokens {
		return []way{{}}
	}
	ways := p.sequence(false)
	if len(ways) == 0 || len(p.tokens) > 0 {
		return []way{{}}
	}
	return ways
}

// constraintParser's methods return no way at all after a mistake.
type constraintParser struct{ tokens []string }

// accept takes the next token if it begins with one of some characters.
func (p *constraintParser) accept(characters string) (token string, found bool) {
	if len(p.tokens) == 0 || !strings.Contains(characters, p.tokens[0][:1]) {
		return "", false
	}
	token, p.tokens = p.tokens[0], p.tokens[1:]
	return token, true
}

func (p *constraintParser) sequence(isInBrackets bool) []way {
	ways := p.term()
	for len(ways) > 0 {
		operator, found := p.accept("&,|")
		if !found {
			break
		}
		next := p.term()
		if operator == "|" && isInBrackets && len(next) > 0 {
			ways = append(ways, next...)
		} else {
			ways = combine(ways, next, operator == "|")
		}
	}
	return ways
}

func combine(left, right []way, isOr bool) (ways []way) {
	for _, a := range left {
		for _, b := range right {
			both := way{quotas: slices.Concat(a.quotas, b.quotas)}
			switch pair := []scheduler.Constraint{a.constraint, b.constraint}; {
			case isOr:
				both.constraint.AnyOf = pair
			case a.constraint.String() == "":
				both.constraint = b.constraint
			case b.constraint.String() == "":
				both.constraint = a.constraint
			default:
				both.constraint.AllOf = pair
			}
			ways = append(ways, both)
		}
	}
	return ways[:min(len(ways), mostChoices)]
}

func (p *constraintParser) term() (ways []way) {
	opening, isGroup := p.accept("([")
	if isGroup {
		ways = p.sequence(opening == "[")
		closing, _ := p.accept(")]")
		if opening+closing != "()" && opening+closing != "[]" {
			return nil
		}
	} else if len(p.tokens) > 0 && !strings.ContainsAny(p.tokens[0][:1], ")]&,|*") {
		ways, p.tokens = []way{{constraint: scheduler.Constraint{Feature: p.tokens[0]}}}, p.tokens[1:]
	}
	star, isCounted := p.accept("*")
	for i := 0; isCounted && i < len(ways); i++ {
		count, _ := strconv.Atoi(star[1:]) // One that is too large comes out as the largest.
		ways[i] = way{quotas: append(slices.Clip(ways[i].quotas), scheduler.Quota{Constraint: ways[i].constraint, Nodes: count})}
	}
	return ways
}
