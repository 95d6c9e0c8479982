package ipmi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

// logoutWait bounds how long a call outlives its context, to leave no session.
const logoutWait = 600 * time.Millisecond

var errPrivilege = errors.New("the account may not switch power")

// session is one conversation with a BMC, from login to logout. It is for one
// goroutine, and its fields tell logout how far the login came.
type session struct {
	link   *link
	target target
	suite  cipherSuite
	level  types.PrivilegeLevel

	// ownID and bmcID are each side's name for the session.
	ownID, bmcID uint32
	// tag tells the answers of one request for a session from those of an earlier one.
	tag uint8
	// isChallenged is true once RAKP message 2 has come.
	isChallenged bool
	// keys are set once the session is active.
	keys *keys
	// loginGUID is the one in RAKP message 2.
	loginGUID [16]byte

	packets  uint32
	requests uint8
}

func newSession(l *link, t target, level types.PrivilegeLevel) *session {
	return &session{link: l, target: t, level: level, ownID: rand.Uint32N(math.MaxUint32) + 1}
}

func (s *session) newRequest(command types.Command, data ...byte) request {
	// The number has six bits on the wire.
	s.requests = (s.requests + 1) % 64
	return request{command, s.requests, data}
}

// command returns the data of the BMC's response. If the BMC declined, the error
// wraps its types.CompletionCode.
func (s *session) command(ctx context.Context, command types.Command, data ...byte) ([]byte, error) {
	return s.commandWithin(ctx, s.link.usualTiming(), command, data...)
}

func (s *session) commandWithin(ctx context.Context, p timing, command types.Command, data ...byte) ([]byte, error) {
	r, began := s.newRequest(command, data...), time.Now()
	var response types.IPMIResponse
	err := s.link.exchange(ctx, p, func() []byte { return s.seal(r) }, func(reply []byte) (ok bool) {
		response, ok = r.answeredBy(s.keys.unseal(reply))
		// That code answers a resend, while the BMC is still at work on the request.
		return ok && types.CompletionCode(response.CompletionCode) != types.CodeCannotExecuteDuplicatedRequest
	})
	traceCommand(ctx, began, r, response, err)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", command.Name, err)
	}
	return response.Data, completionError(command, types.CompletionCode(response.CompletionCode))
}

// traceCommand shows the bytes, since none of the commands that napctl sends carries a secret either way.
func traceCommand(ctx context.Context, began time.Time, r request, response types.IPMIResponse, err error) {
	if !trace.Enabled() {
		return
	}
	answer := fmt.Sprintf("ok [% x]", response.Data)
	if code := types.CompletionCode(response.CompletionCode); code != types.CodeOK {
		answer = fmt.Sprintf("code %#02x (%v)", uint8(code), code)
	}
	trace.Exchange(ctx, topic, began, strings.TrimSuffix(fmt.Sprintf("%s [% x]", r.command.Name, r.data), " []"), strings.TrimSuffix(answer, " []"), err)
}

// seal numbers every packet afresh, since a BMC drops one that it has seen.
func (s *session) seal(r request) []byte {
	s.packets++
	return s.keys.seal(s.bmcID, s.packets, r.message())
}

func completionError(command types.Command, code types.CompletionCode) error {
	switch code {
	case types.CodeOK:
		return nil
	case types.CodeNodeBusy, types.CodeProcessTimeout, types.CodeOutOfSpace, types.CodeCannotProvideResponseSDRRInUpdate,
		types.CodeCannotProvideResponseFirmwareUpdate, types.CodeCannotProvideResponseBMCInitialize:
		return fmt.Errorf("busy (%w): %w", code, providers.ErrTransient)
	}
	return fmt.Errorf("%s was declined with code %#02x: %w", command.Name, uint8(code), code)
}

func (s *session) raisePrivilege(ctx context.Context) error {
	_, err := s.command(ctx, types.CommandSetSessionPrivilegeLevel, byte(s.level))
	if isDeclined(err) && !errors.Is(err, providers.ErrTransient) {
		return fmt.Errorf("%w; %w: give it the %s privilege on the BMC's LAN channel", err, errPrivilege, strings.ToLower(s.level.String()))
	}
	return err
}

// logout frees whatever the BMC holds, even after the context has ended. If its
// packets are lost, the BMC's own timer is all that is left, so it reports nothing.
//
// A login that has not come as far as RAKP message 2 is left to that timer too: pyghmi crashes on RAKP message 3
// before it has sent message 2, and on a command before it has sent message 4.
func (s *session) logout(ctx context.Context) {
	defer s.link.conn.Close()
	switch wait := min(logoutWait, s.link.timeout); {
	case s.keys != nil:
		id := binary.LittleEndian.AppendUint32(nil, s.bmcID)
		_, _ = s.commandWithin(context.WithoutCancel(ctx), timing{wait, wait / 2}, types.CommandCloseSession, id...)
	case s.isChallenged:
		message := rmcpplus.RAKPMessage3{MessageTag: s.tag, RmcpStatusCode: types.RmcpStatusCodeInvalidSessionID, ManagedSystemSessionID: s.bmcID}
		_ = s.link.send(loginPacket(types.PayloadTypeRAKPMessage3, message.Pack()))
		trace.Printf(ctx, topic, "RAKP 3 with an error, to withdraw the login")
	}
}

// isDeclined reports whether the BMC answered with a completion code other than success.
func isDeclined(err error) bool { return errors.As(err, new(types.CompletionCode)) }
