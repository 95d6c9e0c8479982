package syntax

import (
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/napctl/napctl/internal/config/internal/diag"
)

// ownDetails replaces the parser's details that are built from the source, any
// part of which may be a password.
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
	problem := diag.Diagnostic{Summary: first.Summary, Detail: ownDetails[first.Summary]}
	if first.Subject != nil {
		problem.Pos = diag.At(*first.Subject)
	}
	if problem.Detail == "" {
		problem.Detail = quotedWord.ReplaceAllStringFunc(first.Detail, func(word string) string {
			if slices.Contains(keywords, word) {
				return word
			}
			return ""
		})
	}
	return problem
}
