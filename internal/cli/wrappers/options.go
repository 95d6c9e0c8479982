// Package wrappers knows the programs that napctl stands in front of: which
// machines their arguments name, and how to run one as if napctl were not there.
package wrappers

import (
	"slices"
	"strings"
)

// syntax lists the options of a program that take a value.
type syntax struct {
	letters string
	long    []string
	// longInverted says that long lists those which take none.
	longInverted bool
	// stopsAtOperand is false for a program that takes options after its operands too.
	stopsAtOperand bool
}

type option struct{ name, value string }

// parse splits arguments as getopt would.
func (s syntax) parse(args []string) (options []option, operands []string) {
	for i := 0; i < len(args); i++ {
		next := func() string {
			i++
			if i < len(args) {
				return args[i]
			}
			return ""
		}
		switch arg := args[i]; {
		case arg == "--":
			return options, append(operands, args[i+1:]...)
		case strings.HasPrefix(arg, "--"):
			name, value, hasValue := strings.Cut(arg[2:], "=")
			if !hasValue && slices.Contains(s.long, name) != s.longInverted {
				value = next()
			}
			options = append(options, option{name, value})
		case len(arg) > 1 && arg[0] == '-':
			for j := 1; j < len(arg); j++ {
				o := option{name: arg[j : j+1]}
				if strings.Contains(s.letters, o.name) {
					o.value, j = arg[j+1:], len(arg)
					if o.value == "" {
						o.value = next()
					}
				}
				options = append(options, o)
			}
		case s.stopsAtOperand:
			return options, append(operands, args[i:]...)
		default:
			operands = append(operands, arg)
		}
	}
	return options, operands
}

func valuesOf(options []option, names ...string) (values []string) {
	for _, o := range options {
		if slices.Contains(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}
