package snmp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

const sendsPerTimeout = 3

// refusals are the version 3 reports that reject a login, by the OID of their counter.
var refusals = map[string]string{
	".1.3.6.1.6.3.15.1.1.1.0": "the user is not set up for this security level; check security_level",
	".1.3.6.1.6.3.15.1.1.3.0": "the PDU has no such user; check username",
	".1.3.6.1.6.3.15.1.1.5.0": "the signature is wrong; check auth_password and auth_protocol",
	".1.3.6.1.6.3.15.1.1.6.0": "the PDU could not decrypt the request; check priv_password and priv_protocol",
}

// connection is a socket for one holder of the agent's lock, opened by the first request. In version 3
// that request also discovers the PDU's engine and clock, so a PDU that has been restarted or replaced
// needs no special care. After an error the connection can only be closed.
type connection struct {
	agentKey
	// timeout is for each request, with its resends.
	timeout time.Duration

	client *gosnmp.GoSNMP
	socket *watchedSocket
}

func (c *connection) get(ctx context.Context, oids []string) (*gosnmp.SnmpPacket, error) {
	return c.request(ctx, "GET "+strings.Join(oids, " "), func() (*gosnmp.SnmpPacket, error) { return c.client.Get(oids) })
}

func (c *connection) set(ctx context.Context, w write) (*gosnmp.SnmpPacket, error) {
	return c.request(ctx, fmt.Sprintf("SET %s = %d", w.oid, w.value), func() (*gosnmp.SnmpPacket, error) {
		return c.client.Set([]gosnmp.SnmpPDU{{Name: w.oid, Type: gosnmp.Integer, Value: w.value}})
	})
}

// trace shows values and never packets, which hold the community.
func (c *connection) trace(ctx context.Context, began time.Time, request string, response *gosnmp.SnmpPacket, err error) {
	if !trace.Enabled() {
		return
	}
	var values []string
	if err == nil && response.Error != gosnmp.NoError {
		values = append(values, response.Error.String())
	} else if err == nil {
		for _, variable := range response.Variables {
			if variable.Value == nil {
				values = append(values, variable.Type.String())
			} else if _, isText := variable.Value.([]byte); isText {
				values = append(values, strconv.Quote(textOf(variable)))
			} else {
				values = append(values, fmt.Sprint(variable.Value))
			}
		}
	}
	trace.Exchange(ctx, "snmp", began, c.endpoint.String()+" "+request, strings.Join(values, ", "), err)
}

// mayHaveActed reports whether a request that failed could have been obeyed.
func (c *connection) mayHaveActed() bool {
	if c.socket == nil || c.socket.sent == 0 || c.socket.refusal != nil {
		return false
	}
	if c.login.version == gosnmp.Version3 {
		// Until the PDU has answered, nothing but discovery is sent.
		return c.socket.answered
	}
	return c.socket.sent > 1 || !errors.Is(c.socket.failure, syscall.ECONNREFUSED)
}

func (c *connection) close() {
	if c.socket != nil {
		_ = c.socket.Close()
	}
}

// request calls send within the timeout, and traces the exchange under name.
func (c *connection) request(ctx context.Context, name string, send func() (*gosnmp.SnmpPacket, error)) (response *gosnmp.SnmpPacket, err error) {
	began := time.Now()
	defer func() { c.trace(ctx, began, name, response, err) }()
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if c.client == nil {
		if err := c.connect(limited); err != nil {
			return nil, err
		}
	}
	c.client.Context, c.socket.heard = limited, false
	// gosnmp looks at its context only between reads.
	defer context.AfterFunc(ctx, c.close)()

	response, err = send()
	switch {
	case err == nil && response.PDUType == gosnmp.GetResponse:
		return response, nil
	case c.socket.refusal == nil && ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, c.explain(err)
}

func (c *connection) connect(ctx context.Context) error {
	client := c.login.client()
	client.Target, client.Port, client.Context = c.endpoint.Host, c.endpoint.Port, ctx
	// Its dialer takes this too, and a name lookup is not resent.
	client.Timeout = c.timeout
	if err := client.Connect(); err != nil {
		return fmt.Errorf("%w: %w; check the address", providers.ErrUnreachable, err)
	}
	// Rounded up, and with a resend to spare, so that the context ends the wait.
	client.Timeout, client.Retries = c.timeout/sendsPerTimeout+time.Millisecond, sendsPerTimeout
	c.client, c.socket = client, &watchedSocket{Conn: client.Conn, login: c.login}
	client.Conn = c.socket
	return nil
}

// explain says why a request failed. It never quotes gosnmp, whose errors can
// hold the bytes of a packet, and so the community.
func (c *connection) explain(err error) error {
	switch s := c.socket; {
	case s.refusal != nil:
		return s.refusal
	case errors.Is(s.failure, syscall.ECONNREFUSED):
		return fmt.Errorf("%w: nothing listens on that port; check the address, and that SNMP is enabled", providers.ErrUnreachable)
	case s.failure != nil:
		return fmt.Errorf("%w: %w; check the address", providers.ErrUnreachable, s.failure)
	case errors.Is(err, gosnmp.ErrUnknownReportPDU):
		return errors.New("it rejected the request; check context_name")
	case s.heard:
		return errors.New("its reply could not be understood or verified; check version and the credentials")
	case c.login.version != gosnmp.Version3:
		return fmt.Errorf("no answer within %v, so either it %w or the login is wrong (a wrong community looks the same); "+
			"check address, version and community", c.timeout, providers.ErrUnreachable)
	case s.answered:
		return fmt.Errorf("it is up, but gave no answer within %v; a wrong priv_password, priv_protocol or context_name looks like this", c.timeout)
	}
	return fmt.Errorf("%w: no answer within %v; check the address, and that SNMP version 3 is enabled", providers.ErrUnreachable, c.timeout)
}

// watchedSocket records what gosnmp does not report. A PDU cannot sign the report that refuses a login, so gosnmp drops the report
// as forged, and sends the login again.
type watchedSocket struct {
	net.Conn
	login login

	sent int
	// answered is true once anything has come, and heard if it came after the last send.
	answered, heard  bool
	refusal, failure error
}

func (s *watchedSocket) Write(datagram []byte) (int, error) {
	if s.refusal != nil || s.failure != nil {
		return 0, net.ErrClosed
	}
	n, err := s.Conn.Write(datagram)
	if err != nil {
		s.failure = err
		return n, err
	}
	s.sent, s.heard = s.sent+1, false
	return n, nil
}

func (s *watchedSocket) Read(buffer []byte) (int, error) {
	n, err := s.Conn.Read(buffer)
	if err != nil {
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			s.failure = err
		}
		return n, err
	}
	s.answered, s.heard = true, true
	if s.login.version == gosnmp.Version3 {
		s.refusal = s.login.refusalIn(buffer[:n])
	}
	return n, nil
}

// refusalIn returns an error if the datagram is a report that rejects the login.
func (l login) refusalIn(datagram []byte) error {
	// A copy, because decoding blanks the signature.
	report, err := l.client().SnmpDecodePacket(bytes.Clone(datagram))
	isReport := err == nil && report.PDUType == gosnmp.Report && len(report.Variables) == 1
	if !isReport {
		return nil
	}
	if reason, ok := refusals[report.Variables[0].Name]; ok {
		return fmt.Errorf("%w: %s", providers.ErrRefused, reason)
	}
	return nil
}
