// Package ssh builds the command lines with which providers run the system's ssh, so
// that all providers are equally strict about prompts and host keys.
package ssh

import (
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
)

// options come before the user's configuration, which therefore cannot undo them.
var options = []string{
	"-T", "-e", "none", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=yes",
	// A host that loses power closes no connection.
	"-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3",
}

var plainWord = regexp.MustCompile(`^[\w./:,+@-]+$`)

// Command returns the arguments that run remote on the host, each word as it is. more are further options.
func Command(more []string, host string, remote []string) []string {
	return slices.Concat([]string{"ssh"}, options, more, []string{"--", host, strings.Join(collect.Map(remote, Quote), " ")})
}

// Quote makes one word for a POSIX shell. It leaves a plain one bare, for the shells of switches and the like.
func Quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
