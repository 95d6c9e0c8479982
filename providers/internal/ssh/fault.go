package ssh

import (
	"errors"
	"regexp"

	"github.com/napctl/napctl/internal/util/process"
)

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
