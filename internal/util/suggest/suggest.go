// Package suggest finds what a misspelt word was meant to be.
package suggest

import (
	"iter"
	"strings"

	"github.com/agext/levenshtein"
)

// Closest returns the candidate that is the fewest edits from given, ignoring
// letter case, if one is near enough to be worth a "did you mean". The result
// does not depend on the order of the candidates.
func Closest(given string, candidates iter.Seq[string]) (string, bool) {
	word := []rune(strings.ToLower(given))
	// Two edits turn any short word into another, so a shorter word is allowed fewer edits.
	reach := min(3, (len(word)+3)/4, len(word)-1)
	best, bestScore, found := "", 0, false
	for candidate := range candidates {
		other := []rune(strings.ToLower(candidate))
		if max(len(word)-len(other), len(other)-len(word)) > max(reach, 0) {
			continue
		}
		edits := 1
		if !swapsNeighbours(word, other) {
			edits, _, _ = levenshtein.Calculate(word, other, 0, 1, 1, 1)
		}
		if edits > reach {
			continue
		}
		// Among equals, n1 more likely means n01 than n2.
		score := 2 * edits
		if len(word) == len(other) {
			score++
		}
		if !found || score < bestScore || score == bestScore && isLikelier(given, candidate, best) {
			best, bestScore, found, reach = candidate, score, true, edits
		}
	}
	return best, found
}

// isLikelier reports whether a begins more like the word than b does. Typing mistakes tend to come late in a word.
func isLikelier(word, a, b string) bool {
	for i := range min(len(word), len(a), len(b)) {
		if (a[i] == word[i]) != (b[i] == word[i]) {
			return a[i] == word[i]
		} else if a[i] != word[i] {
			break
		}
	}
	return a < b
}

// swapsNeighbours reports whether a and b differ only in the order of two
// adjacent letters: one slip of the fingers, though two edits.
func swapsNeighbours(a, b []rune) bool {
	if len(a) != len(b) {
		return false
	}
	for i := 0; i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && string(a[i+2:]) == string(b[i+2:])
		}
	}
	return false
}
