package fleet

import "time"

// CheckKind says how a Check is made.
type CheckKind string

// The kinds of check.
const (
	CheckTCP  CheckKind = "tcp"
	CheckHTTP CheckKind = "http"
	CheckExec CheckKind = "exec"
	// CheckNagios is a CheckExec whose exit code and output are a Nagios plugin's.
	CheckNagios CheckKind = "nagios"
)

// Check is a test of a running node: whether it is ready, or whether it is idle.
type Check struct {
	Kind CheckKind
	// Timeout bounds one attempt.
	Timeout time.Duration

	// Address is the host:port that must accept a CheckTCP.
	Address string

	// URL must answer a CheckHTTP with Status, or with any 2xx if that is zero.
	// It is secret because it may hold a password or a token.
	URL    Secret
	Status int
	// CAFile, if set, holds the certificates that an https URL is verified against.
	CAFile string

	// Command is the argument list of a CheckExec, which must exit 0.
	Command []string
	Env     map[string]Secret
	Stdin   Secret
	// WarningPasses lets a CheckNagios pass with exit code 1.
	WarningPasses bool
}
