// Package ssh builds the command lines with which providers and checks run the system's ssh, so
// that all of them are equally strict about prompts and host keys.
package ssh

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/process"
)

// options come before the user's configuration, which therefore cannot undo them.
var options = []string{
	"-T", "-e", "none", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=yes",
	// A host that loses power closes no connection.
	"-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3",
}

var plainWord = regexp.MustCompile(`^[\w./:,+@-]+$`)

var plainName = regexp.MustCompile(`^[\w:][\w.:@%-]*$`)

// IsName reports whether a text may be given to ssh as a host or a user. ssh hands both to a shell in a ProxyCommand.
func IsName(text string) bool { return plainName.MatchString(text) }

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

// FailureCode is what ssh exits with for any failure of its own.
const FailureCode = 255

// localFault is what OpenSSH says when this machine's names, keys, routes or configuration keep it from logging in.
var localFault = regexp.MustCompile(`Could not resolve hostname|Host key verification failed|Unable to negotiate|` +
	`Can't open user config|bad configuration options|Bad owner or permissions on|No user exists for uid|` +
	`percent_expand: unknown key|exec: \S+: not found|(socket|pipe|fork)[^:]*: (Too many open files|Resource temporarily unavailable)|` +
	`connect to host .*: (Network is unreachable|Cannot assign requested address|Too many open files)`)

// Failed reports whether a command exited with FailureCode.
func Failed(err error) bool {
	exit, exited := errors.AsType[*process.ExitError](err)
	return exited && exit.Code == FailureCode
}

// IsLocalFault reports whether ssh's output shows that it ran nothing because of a fault on this machine.
func IsLocalFault(err error) bool { return Failed(err) && localFault.MatchString(err.Error()) }
