package providers

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
)

// State is what a device reports. The zero value is Unknown.
type State uint8

// The states. Only a device that reports a change in progress is ever Starting or Stopping.
const (
	Unknown State = iota
	Off
	On
	Starting
	Stopping
)

// String returns the state's name in lower case.
func (s State) String() string {
	if s > Stopping {
		s = Unknown
	}
	return [...]string{"unknown", "off", "on", "starting", "stopping"}[s]
}

// The errors that napctl acts on. A provider wraps one together with the cause, as in fmt.Errorf("%w: %w", ErrUnreachable, err).
var (
	// ErrRefused means that the device rejected the login. Trying again could lock the account.
	ErrRefused = errors.New("login refused")
	// ErrTransient means that the device did nothing because it is throttled, busy or not ready yet.
	ErrTransient = errors.New("try again later")
	// ErrGone means that the device no longer exists, so waiting is of no use.
	ErrGone = errors.New("the device is gone")
	// ErrUnconfirmed means that a command was sent and may have taken effect, but no answer came. Only polling can tell.
	ErrUnconfirmed = errors.New("no answer to the command")
	// ErrUnreachable means that the provider could not talk to the device: no route, no answer, or no trusted TLS.
	ErrUnreachable = errors.New("cannot be reached")
	// ErrNoTarget means that the device answered, and has no such outlet, system or domain.
	ErrNoTarget = errors.New("no such target")
	// ErrLocal means that the fault is on this machine or in the configuration, so the device was never asked:
	// a program is missing, a name does not resolve, or the device's key or certificate is not trusted.
	ErrLocal = errors.New("a fault on this side")
)

// Provider drives the devices of one kind. Its methods must be safe for concurrent use,
// return promptly once their context ends, and put no secret in an error.
type Provider interface {
	// Read asks the device for its current state, and changes nothing. It returns Unknown if and only if it returns
	// an error. An answer that is blank or not understood is an error, and never Off.
	//
	// The provider applies its own timeout, so that a silent device costs one timeout. Devices that share an
	// endpoint share that timeout when they are read at the same time.
	Read(ctx context.Context, device fleet.Device) (State, error)

	// Switch sends one of the device's Operations, and never a harsher one in its place.
	//
	// Success means only that the device accepted the command. The caller polls Read for the effect. It polls after
	// an error too, because some devices reject a command for the state that they are already in. Sending a command
	// again is left to the caller, which first checks that the command is still wanted.
	Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error

	// Close ends every session with a device. It may be called more than once.
	Close() error
}

// Kind describes a provider: its name and attributes in the configuration, and how to run it.
type Kind struct {
	fleet.ProviderKind
	// New makes the provider, without touching any device.
	New func(Env) Provider
	// Parallel is how many calls may be under way at one time.
	Parallel int
	// Poll is the shortest time between two reads of one device.
	Poll time.Duration
}

// Env is what napctl gives a provider to work with.
type Env struct {
	// Dir is the configuration's directory. Relative paths start there.
	Dir string
	// Notes is for providers that must remember something between runs. It may be nil.
	Notes Notes
}

// Notes is a key-value store in napctl's state. A provider starts its keys with its own name.
type Notes interface {
	// Note returns the text saved under key, or "".
	Note(ctx context.Context, key string) (string, error)
	// SetNote saves text under key.
	SetNote(ctx context.Context, key, text string) error
	// EditNote replaces the text under key with the result of edit, atomically even across processes.
	// It may call edit more than once, and saves nothing if edit fails.
	EditNote(ctx context.Context, key string, edit func(text string) (string, error)) error
}
