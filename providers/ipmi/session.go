package ipmi

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/providers"
)

// logoutWait bounds how long a call outlives its context, to leave no session.
const logoutWait = 600 * time.Millisecond

// session is one conversation with a BMC, from login to logout. It is for one
// goroutine, and its fields tell logout how far the login came.
type session struct {
	link   *link
	target target
	suite  cipherSuite

	// ownID and bmcID are each side's name for the session. bmcID is 0 while the
	// BMC is not known to hold one.
	ownID, bmcID uint32
	// opening is true while a request for a session awaits its answer.
	opening bool
	// keys are set once the BMC may have activated the session, and active once
	// it has said so.
	keys   *keys
	active bool
	// loginGUID is the one in RAKP message 2.
	loginGUID [16]byte

	packets  uint32
	requests uint8
}

func newSession(l *link, t target) *session {
	return &session{link: l, target: t, ownID: rand.Uint32N(math.MaxUint32) + 1}
}

func (s *session) newRequest(command types.Command, data ...byte) request {
	// The number has six bits on the wire.
	s.requests = (s.requests + 1) % 64
	return request{command, s.requests, data}
}

// command returns the data of the BMC's response. If the BMC declined, the error
// wraps its types.CompletionCode.
func (s *session) command(ctx context.Context, command types.Command, data ...byte) ([]byte, error) {
	r := s.newRequest(command, data...)
	var response types.IPMIResponse
	err := s.link.exchange(ctx, func() []byte { return s.seal(r) }, func(reply []byte) (ok bool) {
		s.withdrawIfSurplus(reply)
		response, ok = r.answeredBy(s.keys.unseal(reply))
		return ok
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", command.Name, err)
	}
	return response.Data, completionError(command, types.CompletionCode(response.CompletionCode))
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
	case types.CodeNodeBusy, types.CodeProcessTimeout, types.CodeCannotProvideResponseSDRRInUpdate,
		types.CodeCannotProvideResponseFirmwareUpdate, types.CodeCannotProvideResponseBMCInitialize:
		return fmt.Errorf("busy (%w): %w", code, providers.ErrTransient)
	}
	return fmt.Errorf("%s was declined with code %#02x: %w", command.Name, uint8(code), code)
}

func (s *session) raisePrivilege(ctx context.Context) error {
	_, err := s.command(ctx, types.CommandSetSessionPrivilegeLevel, byte(s.target.privilege))
	if _, declined := errors.AsType[types.CompletionCode](err); declined && !errors.Is(err, providers.ErrTransient) {
		return fmt.Errorf("%w; give the account the %s privilege on the BMC's LAN channel", err, s.target.privilege)
	}
	return err
}

// logout frees whatever the BMC holds, even after the context has ended. If its
// packets are lost, the BMC's own timer is all that is left, so it reports nothing.
func (s *session) logout(ctx context.Context) {
	wait := min(logoutWait, s.target.timeout)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wait)
	defer cancel()
	s.link.resendAfter = wait / 2

	if s.opening {
		// Only the answer, which may be on its way, names the session to withdraw.
		_ = s.link.await(ctx, s.withdrawIfSurplus)
	}
	if s.keys != nil {
		id := binary.LittleEndian.AppendUint32(nil, s.bmcID)
		_, err := s.command(ctx, types.CommandCloseSession, id...)
		if s.active || err == nil {
			return
		}
	}
	s.withdrawLogin()
}

// withdrawLogin gives up a session that is not active yet.
func (s *session) withdrawLogin() {
	if s.bmcID != 0 {
		s.withdraw(s.bmcID)
	}
	s.bmcID, s.keys = 0, nil
}

// withdraw frees a half-open session: an error in RAKP message 3 tells the BMC to.
func (s *session) withdraw(bmcID uint32) {
	message := rmcpplus.RAKPMessage3{RmcpStatusCode: types.RmcpStatusCodeInvalidSessionID, ManagedSystemSessionID: bmcID}
	_ = s.link.send(loginPacket(types.PayloadTypeRAKPMessage3, message.Pack()))
}

// withdrawIfSurplus frees the session that reply grants, unless it is the one in
// use. A slow BMC grants one for each resend of the request.
func (s *session) withdrawIfSurplus(reply []byte) bool {
	var grant rmcpplus.OpenSessionResponse
	if grant.Unpack(loginPayload(reply, types.PayloadTypeRmcpOpenSessionResponse)) != nil ||
		grant.RmcpStatusCode != types.RmcpStatusCodeNoErrors || grant.RemoteConsoleSessionID != s.ownID ||
		grant.ManagedSystemSessionID == s.bmcID {
		return false
	}
	s.withdraw(grant.ManagedSystemSessionID)
	return true
}
