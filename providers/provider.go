package providers

import (
	"context"
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
)

// State is what a device reports. The zero value is Unknown.
type State uint8

// The states. Starting and Stopping come only from devices that tell of a
// change under way.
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

// The errors that callers act on. Providers wrap them with the cause.
var (
	// ErrRefused means that the device rejected the login. Trying again could
	// lock the account.
	ErrRefused = errors.New("login refused")
	// ErrTransient means that the device did nothing, and asked for patience:
	// it is throttled, busy or not ready yet.
	ErrTransient = errors.New("try again later")
	// ErrGone means that the device no longer exists, so waiting is of no use.
	ErrGone = errors.New("the device is gone")
	// ErrUnconfirmed means that a command was sent and may have taken effect,
	// but no answer came. Only polling can tell.
	ErrUnconfirmed = errors.New("no answer to the command")
	// ErrUnreachable means that no conversation with the device came about: no
	// route, no answer, or no trusted TLS.
	ErrUnreachable = errors.New("cannot be reached")
	// ErrNoTarget means that the device answered, and has no such outlet, system or domain.
	ErrNoTarget = errors.New("no such target")
	// ErrLocal means that the fault lies on this machine or in the configuration, so the device was never asked:
	// a program is missing, a name does not resolve, or the device's key or certificate is not trusted.
	ErrLocal = errors.New("a fault on this side")
)

// Reader is the half of a Provider that changes nothing. Planning is given no
// more than this.
type Reader interface {
	// Read asks the device for its state now. It returns Unknown if and only
	// if it returns an error. An answer that is blank or not understood is an
	// error, and never Off.
	//
	// A silent device costs one timeout, the provider's own. Devices that share
	// an endpoint share that timeout when they are read at the same time.
	Read(ctx context.Context, device fleet.Device) (State, error)
}

// Provider drives the devices of one kind. Its methods are safe for concurrent
// use, return promptly once their context ends, and put no secret in an error.
type Provider interface {
	Reader

	// Switch sends one of the device's Operations, and never a harsher one in
	// its place. Success means only that the device took the command: the caller
	// polls Read for the effect, and reads again after an error too, because
	// some devices reject a command for the state that they are already in.
	// It is the caller that sends a command again, since it must first check that the command is still wanted.
	Switch(ctx context.Context, device fleet.Device, op fleet.Operation) error

	// Close ends every device session. It may be called more than once.
	Close() error
}

// Kind is a protocol: what the configuration knows of it, and how to run it.
type Kind struct {
	fleet.ProviderKind
	// New makes the provider, without touching any device.
	New func(Env) Provider
	// Parallel is how many calls may be under way at one time.
	Parallel int
	// Poll is the shortest time between two reads of one device.
	Poll time.Duration
}

// Env is what a provider may use of its surroundings.
type Env struct {
	// Dir is the configuration's directory. Relative paths start there.
	Dir string
	// Notes is for providers that must remember something between runs. Without
	// it, they fail or remember nothing.
	Notes Notes
}

// Notes is durable text by key, as a state.Store keeps it. A provider starts its keys with its own name.
type Notes interface {
	// Note returns the text saved under key, or "".
	Note(ctx context.Context, key string) (string, error)
	// SetNote saves text under key.
	SetNote(ctx context.Context, key, text string) error
	// EditNote saves what edit makes of the text under key, with no other write in between, even
	// another process's. It may call edit more than once, and saves nothing if that fails.
	EditNote(ctx context.Context, key string, edit func(text string) (string, error)) error
}

// Open makes the provider with every wrapper in place. The result has every
// optional interface. Where the provider lacks one, Measure, Identify, Inspect and
// StartFailure find nothing, and the others return errors.ErrUnsupported.
func (k Kind) Open(env Env) Provider {
	return withSecretGuard(withRetries(withLimit(withLoginGuard(k.New(env)), k.Parallel), k.Poll))
}
