package ipmi

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"strings"

	"github.com/bougou/go-ipmi/pkg/crypto"
	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/providers"
)

var (
	errSuiteDeclined = errors.New("declined")
	errIgnored       = errors.New("ignored")
)

// login activates the session with the first suite that the BMC takes. It moves
// on only from a verdict on the suite, so a password is never tried twice.
func (s *session) login(ctx context.Context) error {
	if err := s.probe(ctx); err != nil {
		return err
	}
	var verdicts []string
	for i, suite := range s.target.suites {
		s.suite = suite
		err := s.open(ctx, i == len(s.target.suites)-1)
		if err == nil {
			err = s.authenticate(ctx)
		}
		if !errors.Is(err, errSuiteDeclined) && !errors.Is(err, errIgnored) {
			return err
		}
		s.withdrawLogin()
		verdicts = append(verdicts, fmt.Sprintf("cipher suite %d was %v", suite.id, err))
	}
	return fmt.Errorf("%s; check cipher_suite, and that the BMC has suite 17 or 3 enabled", strings.Join(verdicts, ", and "))
}

// probe asks what the BMC speaks. It takes no slot, and tells a dead BMC from
// one that only ignores a cipher suite.
func (s *session) probe(ctx context.Context) error {
	const thisChannelWithVersion2 = 0x80 | types.ChannelNumberSelf
	r := s.newRequest(types.CommandGetChannelAuthCapabilities, thisChannelWithVersion2, byte(s.target.privilege))
	var response types.IPMIResponse
	err := s.link.exchange(ctx, func() []byte { return sessionlessPacket(r.message()) }, func(reply []byte) (ok bool) {
		response, ok = r.answeredBy(sessionlessMessage(reply))
		return ok
	})
	if errors.Is(err, context.Canceled) || errors.Is(err, errClosed) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w; check the address, and that IPMI over LAN is enabled", providers.ErrUnreachable, err)
	}
	// This is how a BMC that predates version 2.0 takes the question. Other
	// answers are left for the login to bear out.
	if types.CompletionCode(response.CompletionCode) == types.CodeRequestDataFieldInvalid {
		return errors.New(`it speaks only IPMI 1.5, and 2.0 is needed; drive it with "ipmitool -I lan" in an exec block`)
	}
	return nil
}

// open asks for a session that uses s.suite, and takes one that uses any of the target's suites.
func (s *session) open(ctx context.Context, lastSuite bool) error {
	if !lastSuite {
		// Some BMCs meet an unknown suite with silence. Allow for one lost packet.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.target.timeout/sendsPerTimeout*3/2, errIgnored)
		defer cancel()
	}
	// The privilege stays 0, "the highest that the suite allows": some BMCs
	// decline any other here. RAKP message 1 asks for the real one.
	ask := rmcpplus.OpenSessionRequest{MessageTag: s.suite.id, RemoteConsoleSessionID: s.ownID}
	ask.AuthenticationPayload, ask.IntegrityPayload, ask.ConfidentialityPayload =
		rmcpplus.NewAlgorithmPayloads(s.suite.auth, s.suite.integrity, types.CryptAlg_AES_CBC_128)
	var grant rmcpplus.OpenSessionResponse
	s.opening = true
	status, err := s.step(ctx, types.PayloadTypeRmcpOpenSessionRequest, ask.Pack(), grant.Unpack)
	if err != nil {
		return err
	}
	s.opening = false
	switch {
	case outOfSessions(status):
		return loginError(status)
	case status != types.RmcpStatusCodeNoErrors:
		return fmt.Errorf("%w (%s)", errSuiteDeclined, status)
	}
	s.bmcID = grant.ManagedSystemSessionID
	// pyghmi grants suite 3 whatever it is asked for, and crashes if that session is withdrawn.
	for _, suite := range s.target.suites {
		if grant.AuthAlg == uint8(suite.auth) && grant.IntegrityAlg == uint8(suite.integrity) && grant.CryptAlg == ask.CryptAlg {
			s.suite = suite
			return nil
		}
	}
	return fmt.Errorf("%w (other algorithms were offered)", errSuiteDeclined)
}

// authenticate is the RAKP exchange, in which each side proves that it knows the password.
func (s *session) authenticate(ctx context.Context) error {
	auth, username := s.suite.auth, s.target.username.Reveal()
	password := crypto.PadPassword20([]byte(s.target.password.Reveal()))

	first := rmcpplus.RAKPMessage1{
		MessageTag:                     s.suite.id,
		ManagedSystemSessionID:         s.bmcID,
		RemoteConsoleRandomNumber:      [16]byte(crypto.RandomBytes(16)),
		NameOnlyLookup:                 true,
		RequestedMaximumPrivilegeLevel: s.target.privilege,
		UsernameLength:                 uint8(len(username)),
		Username:                       []byte(username),
	}
	second, sentBefore := rmcpplus.RAKPMessage2{AuthAlg: auth}, s.link.sent
	status, err := s.step(ctx, types.PayloadTypeRAKPMessage1, first.Pack(), second.Unpack)
	switch {
	case err != nil:
		return err
	case aboutSuite(status):
		return fmt.Errorf("%w (%s)", errSuiteDeclined, status)
	case status != types.RmcpStatusCodeNoErrors:
		return loginError(status)
	}
	ours, theirs, guid := first.RemoteConsoleRandomNumber[:], second.ManagedSystemRandomNumber[:], second.ManagedSystemGUID[:]
	proof := must(crypto.RAKP2AuthCode(auth, s.ownID, s.bmcID, ours, theirs, guid, first.Role(), username, password))
	if !hmac.Equal(proof, second.KeyExchangeAuthenticationCode) {
		return fmt.Errorf("%w: the password is not the one that the BMC has; check username and password", providers.ErrRefused)
	}

	s.loginGUID = second.ManagedSystemGUID
	master := must(crypto.DeriveSIK(auth, ours, theirs, first.Role(), username, password))
	s.keys = &keys{s.suite.integrity, must(crypto.DeriveK1(auth, master)), must(crypto.DeriveK2(auth, master))}
	third := rmcpplus.RAKPMessage3{
		MessageTag:                    s.suite.id,
		ManagedSystemSessionID:        s.bmcID,
		KeyExchangeAuthenticationCode: must(crypto.RAKP3AuthCode(auth, theirs, s.ownID, first.Role(), username, password)),
	}
	return s.confirm(ctx, third, must(crypto.RAKP4ICV(auth, ours, s.bmcID, guid, master)), sentBefore)
}

// confirm is the second half of RAKP. By now the password is known to be right.
func (s *session) confirm(ctx context.Context, third rmcpplus.RAKPMessage3, want []byte, sentBeforeRAKP int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.link.resendAfter*3/2, errIgnored)
	defer cancel()
	fourth := rmcpplus.RAKPMessage4{AuthAlg: s.suite.auth}
	status, err := s.step(ctx, types.PayloadTypeRAKPMessage3, third.Pack(), fourth.Unpack)
	resent := s.link.sent-sentBeforeRAKP > 2
	switch {
	case errors.Is(err, errIgnored):
		// Once the session is active, a BMC may not repeat an answer that was lost.
		// Its signature on the next reply proves as much.
		return nil
	case err != nil:
		return err
	case status != types.RmcpStatusCodeNoErrors && resent:
		// A BMC may have drawn a new random number for a resend, and that must not
		// shut a good account out for the rest of the run.
		return fmt.Errorf("a late or lost packet upset the login (%s): %w", status, providers.ErrTransient)
	case status != types.RmcpStatusCodeNoErrors:
		return loginError(status)
	case !hmac.Equal(want, fourth.IntegrityCheckValue):
		s.keys = nil
		return fmt.Errorf("%w: the password is right, but the BMC also wants its Kg key, which napctl cannot give; clear that key", providers.ErrRefused)
	}
	s.active = true
	return nil
}

// step is one round trip of the login. A reply's type is one more than its
// request's, and it starts with the request's tag and a status. It is unpacked
// only if that status is good, since a refusal may end there.
func (s *session) step(ctx context.Context, payloadType types.PayloadType, payload []byte, unpack func([]byte) error) (types.RmcpStatusCode, error) {
	var status types.RmcpStatusCode
	err := s.link.exchange(ctx, func() []byte { return loginPacket(payloadType, payload) }, func(datagram []byte) bool {
		reply := loginPayload(datagram, payloadType+1)
		if len(reply) < 2 || reply[0] != payload[0] {
			s.withdrawIfSurplus(datagram)
			return false
		}
		status = types.RmcpStatusCode(reply[1])
		return status != types.RmcpStatusCodeNoErrors || unpack(reply) == nil
	})
	if err != nil && !errors.Is(err, errIgnored) {
		err = fmt.Errorf("logging in with cipher suite %d: %w", s.suite.id, err)
	}
	return status, err
}

func outOfSessions(status types.RmcpStatusCode) bool {
	return status == types.RmcpStatusCodeNoResToCreateSess || status == types.RmcpStatusCodeNoResToCreateSessAtRole
}

func aboutSuite(status types.RmcpStatusCode) bool {
	switch status {
	case types.RmcpStatusCodeInvalidAuthAlg, types.RmcpStatusCodeInvalidIntegrityAlg, types.RmcpStatusCodeInvalidConfidentAlg,
		types.RmcpStatusCodeNoMatchingAuthPayload, types.RmcpStatusCodeNoMatchingIntegrityPayload, types.RmcpStatusCodeNoCipherSuiteMatch:
		return true
	}
	return false
}

func loginError(status types.RmcpStatusCode) error {
	switch {
	case outOfSessions(status):
		return fmt.Errorf("it has no free session: %w", providers.ErrTransient)
	case status == types.RmcpStatusCodeInvalidSessionID, status == types.RmcpStatusCodeInactiveSessionID:
		return fmt.Errorf("it dropped the session during the login: %w", providers.ErrTransient)
	case status == types.RmcpStatusCodeInvalidRole, status == types.RmcpStatusCodeUnauthorizedRoleOfPriLevel:
		return fmt.Errorf("%w (%s); check that privilege is a level that the account has", providers.ErrRefused, status)
	}
	// BMCs differ in the status that they give for an unknown user.
	return fmt.Errorf("%w (%s); check username and password, and that the account may use the LAN channel", providers.ErrRefused, status)
}
