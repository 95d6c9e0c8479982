package ipmi

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/crypto"
	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

var (
	errSuiteDeclined = errors.New("declined")
	// errRole is a refusal of the privilege, which comes before the password is looked at.
	errRole = errors.New("check that privilege is a level that the account has")
	// errLoginDisrupted is a login that a lost or repeated packet may have spoilt.
	errLoginDisrupted = errors.New("the login did not finish")
)

// askCapabilities asks which IPMI version the BMC supports. It uses no session slot, and
// distinguishes a dead BMC from a BMC that only ignores a cipher suite.
func (s *session) askCapabilities(ctx context.Context) error {
	const thisChannelWithVersion2 = 0x80 | types.ChannelNumberSelf
	r, began := s.newRequest(types.CommandGetChannelAuthCapabilities, thisChannelWithVersion2, byte(s.level)), time.Now()
	var response types.IPMIResponse
	err := s.link.exchange(ctx, s.link.usualTiming(), func() []byte { return sessionlessPacket(r.message()) }, func(reply []byte) (ok bool) {
		response, ok = r.answeredBy(sessionlessMessage(reply))
		return ok
	})
	traceCommand(ctx, began, r, response, err)
	if errors.Is(err, context.Canceled) || errors.Is(err, errClosed) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w; check the address, and that IPMI over LAN is enabled", providers.ErrUnreachable, err)
	}
	// This is how a BMC from before IPMI 2.0 answers. With any other answer, the login shows whether the BMC works.
	if types.CompletionCode(response.CompletionCode) == types.CodeRequestDataFieldInvalid {
		return errors.New(`it speaks only IPMI 1.5, and 2.0 is needed; drive it with "ipmitool -I lan" in an exec block`)
	}
	// A copy of the question may still be on its way. When it arrives, pyghmi drops any session from the same port, or stops answering.
	if s.link.sent > 1 {
		return s.link.changePort()
	}
	return nil
}

// login activates the session with the first cipher suite that the BMC accepts. It tries the next suite only if the suite was the
// problem, so a wrong password is never tried twice.
//
// No message of a login is sent twice: a BMC makes a new session for each request,
// and draws a new random number for each RAKP message 1.
func (s *session) login(caller context.Context, suites []cipherSuite) error {
	// A cancelled login is allowed to finish, because only then can its session slot be freed.
	ctx, cancel := wait.Outlive(caller, logoutWait)
	defer cancel()

	verdicts, queue := map[uint8]error{}, slices.Clone(suites)
	for i := 0; i < len(queue); i++ {
		if ended(caller) {
			return context.Cause(caller)
		}
		timeout := s.link.timeout
		if i < len(suites)-1 {
			// Some BMCs do not answer a request for an unknown suite.
			timeout = s.link.shortTiming().total
		}
		err := s.open(ctx, queue[i], suites, timeout)
		if isTimeout(err) && len(queue) < len(suites)+maxLogins-1 {
			queue = append(queue, queue[i])
		}
		if err == nil {
			err = s.authenticate(ctx)
		}
		if errors.Is(err, errLoginDisrupted) || !errors.Is(err, errSuiteDeclined) && !isTimeout(err) {
			return err
		}
		verdicts[queue[i].id] = err
	}
	return noSuite(suites, verdicts)
}

func noSuite(suites []cipherSuite, verdicts map[uint8]error) error {
	clauses := strings.Join(collect.Map(suites, func(suite cipherSuite) string {
		if isTimeout(verdicts[suite.id]) {
			return fmt.Sprintf("cipher suite %d got %v", suite.id, verdicts[suite.id])
		}
		return fmt.Sprintf("cipher suite %d was %v", suite.id, verdicts[suite.id])
	}), ", and ")
	if slices.ContainsFunc(suites, func(suite cipherSuite) bool { return isTimeout(verdicts[suite.id]) }) {
		return fault.Mark(fmt.Errorf("%s; either packets are being lost, or the BMC has neither suite 17 nor 3 enabled", clauses), providers.ErrUnreachable)
	}
	return fmt.Errorf("%s; check cipher_suite, and that the BMC has suite 17 or 3 enabled", clauses)
}

// open asks for a session that uses a suite, and takes one that uses any of those allowed.
func (s *session) open(ctx context.Context, suite cipherSuite, allowed []cipherSuite, timeout time.Duration) error {
	var (
		grant  rmcpplus.OpenSessionResponse
		status types.RmcpStatusCode
		err    error
	)
	// Some BMCs derive their keys from the privilege that is asked for here, so it has to be that of RAKP message 1.
	// Others decline any but 0, which is the highest that the suite allows.
	for _, level := range []types.PrivilegeLevel{s.level, 0} {
		s.tag++
		ask := rmcpplus.OpenSessionRequest{MessageTag: s.tag, RequestedMaximumPrivilegeLevel: level, RemoteConsoleSessionID: s.ownID}
		ask.AuthenticationPayload, ask.IntegrityPayload, ask.ConfidentialityPayload =
			rmcpplus.NewAlgorithmPayloads(suite.auth, suite.integrity, types.CryptAlg_AES_CBC_128)
		name := fmt.Sprintf("Open Session with cipher suite %d and privilege %d", suite.id, level)
		status, err = s.step(ctx, name, timeout, types.PayloadTypeRmcpOpenSessionRequest, ask.Pack(), grant.Unpack)
		if err != nil || !aboutRole(status) && status != types.RmcpStatusCodeIllegalParameter {
			break
		}
	}
	switch {
	case err != nil:
		return err
	case outOfSessions(status):
		return loginError(status)
	case status != types.RmcpStatusCodeNoErrors:
		return fmt.Errorf("%w (%s)", errSuiteDeclined, status)
	}
	s.bmcID = grant.ManagedSystemSessionID
	// pyghmi grants suite 3 whatever it is asked for.
	for _, granted := range allowed {
		if grant.AuthAlg == uint8(granted.auth) && grant.IntegrityAlg == uint8(granted.integrity) && grant.CryptAlg == uint8(types.CryptAlg_AES_CBC_128) {
			s.suite = granted
			return nil
		}
	}
	return fmt.Errorf("%w (other algorithms were offered)", errSuiteDeclined)
}

// authenticate is the RAKP exchange, in which each side proves that it knows the password.
func (s *session) authenticate(ctx context.Context) error {
	auth, username := s.suite.auth, s.target.username
	password := crypto.PadPassword20([]byte(s.target.password))

	first := rmcpplus.RAKPMessage1{
		MessageTag:                     s.tag,
		ManagedSystemSessionID:         s.bmcID,
		RemoteConsoleRandomNumber:      [16]byte(crypto.RandomBytes(16)),
		NameOnlyLookup:                 true,
		RequestedMaximumPrivilegeLevel: s.level,
		UsernameLength:                 uint8(len(username)),
		Username:                       []byte(username),
	}
	second := rmcpplus.RAKPMessage2{AuthAlg: auth}
	status, err := s.step(ctx, "RAKP 1", s.link.timeout, types.PayloadTypeRAKPMessage1, first.Pack(), second.Unpack)
	switch {
	case isTimeout(err):
		return disruptedLogin(fmt.Errorf("the user name got %w; unless packets are being lost, check username, since some BMCs ignore one that they do not know", err))
	case err != nil:
		return err
	case slices.Contains(suiteRefusals, status):
		return fmt.Errorf("%w (%s)", errSuiteDeclined, status)
	case status != types.RmcpStatusCodeNoErrors:
		return loginError(status)
	}
	s.isChallenged, s.loginGUID = true, second.ManagedSystemGUID
	ours, theirs, guid := first.RemoteConsoleRandomNumber[:], second.ManagedSystemRandomNumber[:], second.ManagedSystemGUID[:]
	proof := must(crypto.RAKP2AuthCode(auth, s.ownID, s.bmcID, ours, theirs, guid, first.Role(), username, password))
	if !hmac.Equal(proof, second.KeyExchangeAuthenticationCode) {
		return fmt.Errorf("%w: the password is not the one that the BMC has; check username and password", providers.ErrRefused)
	}

	// A BMC with no key of its own uses the password in its place.
	masters := [][]byte{must(crypto.DeriveSIK(auth, ours, theirs, first.Role(), username, password))}
	if s.target.key != "" {
		masters = append(masters, must(crypto.DeriveSIK(auth, ours, theirs, first.Role(), username, crypto.PadPassword20([]byte(s.target.key)))))
	}
	third := rmcpplus.RAKPMessage3{
		MessageTag:                    s.tag,
		ManagedSystemSessionID:        s.bmcID,
		KeyExchangeAuthenticationCode: must(crypto.RAKP3AuthCode(auth, theirs, s.ownID, first.Role(), username, password)),
	}
	return s.confirm(ctx, third, masters, ours)
}

// confirm is the second half of RAKP, which shows which of the master keys the BMC has. By now the password is known to be right.
func (s *session) confirm(ctx context.Context, third rmcpplus.RAKPMessage3, masters [][]byte, ours []byte) error {
	fourth := rmcpplus.RAKPMessage4{AuthAlg: s.suite.auth}
	status, err := s.step(ctx, "RAKP 3", s.link.timeout, types.PayloadTypeRAKPMessage3, third.Pack(), fourth.Unpack)
	if isTimeout(err) {
		return disruptedLogin(fmt.Errorf("its last message got %w", err))
	} else if err != nil {
		return err
	}
	if status == types.RmcpStatusCodeInvalidIntegrityCheckValue {
		return disruptedLogin(fmt.Errorf("the password is right, and the BMC rejected the proof of it (%s)", status))
	} else if status != types.RmcpStatusCodeNoErrors {
		return loginError(status)
	}
	for _, master := range masters {
		if hmac.Equal(must(crypto.RAKP4ICV(s.suite.auth, ours, s.bmcID, s.loginGUID[:], master)), fourth.IntegrityCheckValue) {
			s.keys = &keys{s.suite.integrity, must(crypto.DeriveK1(s.suite.auth, master)), must(crypto.DeriveK2(s.suite.auth, master))}
			return nil
		}
	}
	if s.target.key != "" {
		return fmt.Errorf("%w: the password is right, but bmc_key is not the BMC's key (Kg)", providers.ErrRefused)
	}
	return fmt.Errorf("%w: the password is right, but the BMC also wants its key (Kg); set bmc_key", providers.ErrRefused)
}

func disruptedLogin(cause error) error {
	return fault.Mark(fmt.Errorf("%w: %w", errLoginDisrupted, cause), providers.ErrUnreachable)
}

// step is one round trip of the login. A reply's type is one more than its
// request's, and it starts with the request's tag and a status. It is unpacked
// only if that status is good, since a refusal may end there.
func (s *session) step(ctx context.Context, name string, timeout time.Duration, payloadType types.PayloadType, payload []byte, unpack func([]byte) error) (status types.RmcpStatusCode, err error) {
	began := time.Now()
	err = s.link.exchange(ctx, withoutResend(timeout), func() []byte { return loginPacket(payloadType, payload) }, func(datagram []byte) bool {
		reply := loginPayload(datagram, payloadType+1)
		if len(reply) < 2 || reply[0] != s.tag {
			return false
		}
		status = types.RmcpStatusCode(reply[1])
		return status != types.RmcpStatusCodeNoErrors || unpack(reply) == nil
	})
	// Never the bytes: they hold the user name, and hashes from which a weak password can be guessed.
	trace.Exchange(ctx, topic, began, name, status.String(), err)
	return status, err
}

func aboutRole(status types.RmcpStatusCode) bool {
	return status == types.RmcpStatusCodeInvalidRole || status == types.RmcpStatusCodeUnauthorizedRoleOfPriLevel
}

func outOfSessions(status types.RmcpStatusCode) bool {
	return status == types.RmcpStatusCodeNoResToCreateSess || status == types.RmcpStatusCodeNoResToCreateSessAtRole
}

// suiteRefusals are the statuses by which a BMC declines a cipher suite.
var suiteRefusals = []types.RmcpStatusCode{
	types.RmcpStatusCodeInvalidAuthAlg, types.RmcpStatusCodeInvalidIntegrityAlg, types.RmcpStatusCodeInvalidConfidentAlg,
	types.RmcpStatusCodeNoMatchingAuthPayload, types.RmcpStatusCodeNoMatchingIntegrityPayload, types.RmcpStatusCodeNoCipherSuiteMatch,
}

func loginError(status types.RmcpStatusCode) error {
	switch {
	case outOfSessions(status):
		return fmt.Errorf("it has no free session: %w", providers.ErrTransient)
	case status == types.RmcpStatusCodeInvalidSessionID, status == types.RmcpStatusCodeInactiveSessionID:
		return fmt.Errorf("it dropped the session during the login: %w", providers.ErrTransient)
	case aboutRole(status):
		return fmt.Errorf("%w (%s); %w", providers.ErrRefused, status, errRole)
	}
	// BMCs differ in the status that they give for an unknown user.
	return fmt.Errorf("%w (%s); check username and password, and that the account may use the LAN channel", providers.ErrRefused, status)
}
