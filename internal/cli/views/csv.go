package views

import "regexp"

// formulaStart looks after a semicolon too, since spreadsheets in many countries split a line there.
var formulaStart = regexp.MustCompile(`(^|;)([\pZ"]*[-=+@])`)

// textCell keeps a spreadsheet from running a user's text as a formula.
func textCell(text string) string { return formulaStart.ReplaceAllString(printable(text), "$1'$2") }
