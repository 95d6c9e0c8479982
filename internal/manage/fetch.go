package manage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/gosnmp/gosnmp"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/policy"
	"github.com/napctl/napctl/internal/process"
	"github.com/napctl/napctl/internal/web"
)

const maxReadingBytes = 1 << 20

// errand is the reading of one sensor, with its texts worked out for an object.
type errand struct {
	*policy.Sensor
	texts []string
	err   error
}

// errands returns what has to be read before a manager's cycle.
func (e *Engine) errands(name string) []errand {
	m := e.managers[name]
	errands := make([]errand, len(m.class.Sensors))
	for i, sensor := range m.class.Sensors {
		exprs := []*policy.Expr{sensor.Query}
		if sensor.Exec != nil {
			exprs = sensor.Exec.Args
		} else if sensor.SNMP != nil {
			exprs = []*policy.Expr{sensor.SNMP, sensor.OID}
		}
		if errands[i].Sensor = sensor; exprs[0] == nil {
			errands[i].err = errors.New("it is only simulated")
			continue
		}
		errands[i].texts, errands[i].err = texts(exprs, m.lookup(message{}))
	}
	return errands
}

func (e errand) fetch(ctx context.Context, dir string) (float64, error) {
	if e.err != nil {
		return 0, e.err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, e.Timeout, fmt.Errorf("no answer within %v", e.Timeout))
	defer cancel()
	read := e.queryPrometheus
	if e.Exec != nil {
		read = e.runCommand
	} else if e.SNMP != nil {
		read = e.getOID
	}
	text, err := read(ctx, dir)
	if err != nil {
		return 0, err
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if value *= e.Scale; err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		// It is not quoted, since it could hold a secret.
		return 0, errors.New("its answer is not one number")
	}
	return value, nil
}

func (e errand) runCommand(ctx context.Context, dir string) (string, error) {
	output, err := process.Output(ctx, process.Command{Args: e.texts, Dir: dir, Env: e.Exec.Env}, maxReadingBytes)
	return string(output), err
}

func (e errand) queryPrometheus(ctx context.Context, dir string) (string, error) {
	address, err := url.Parse(e.Prometheus.Reveal())
	if err != nil {
		return "", errors.New("its URL is not valid")
	}
	query := address.Query()
	query.Set("query", e.texts[0])
	address = address.JoinPath("api/v1/query")
	address.RawQuery = query.Encode()
	status, body, err := web.Fetch(ctx, web.Request{URL: fleet.NewSecret(address.String()), Headers: e.Headers, CAFile: e.CAFile, Dir: dir, ByProxy: true}, maxReadingBytes)
	if err != nil {
		return "", err
	}
	var reply struct {
		Status, ErrorType string
		Data              struct {
			ResultType string
			Result     []json.RawMessage
		}
	}
	if json.Unmarshal(body, &reply) != nil || reply.Status != "success" {
		return "", fmt.Errorf("the query failed with HTTP status %d %.20s", status, reply.ErrorType)
	}
	// A value is a time and then a number in quotes.
	var series struct{ Value []json.RawMessage }
	switch result := reply.Data.Result; {
	case reply.Data.ResultType == "scalar":
		series.Value = result
	case reply.Data.ResultType != "vector" || len(result) != 1:
		return "", fmt.Errorf("the query gives %d series, and must give one", len(result))
	default:
		_ = json.Unmarshal(result[0], &series) // It then has no value.
	}
	if len(series.Value) != 2 {
		return "", errors.New("the query gives no number")
	}
	return strings.Trim(string(series.Value[1]), `"`), nil
}

func (e errand) getOID(ctx context.Context, _ string) (string, error) {
	const tries = 3
	host, port := strings.Trim(e.texts[0], "[]"), uint64(161)
	if name, digits, err := net.SplitHostPort(e.texts[0]); err == nil {
		if port, err = strconv.ParseUint(digits, 10, 16); err != nil {
			return "", errors.New("its port is not valid")
		}
		host = name
	}
	agent := &gosnmp.GoSNMP{
		Target: host, Port: uint16(port), Version: gosnmp.Version2c, Community: e.Community.Reveal(),
		Timeout: e.Timeout / tries, Retries: tries - 1, Context: ctx,
	}
	if err := agent.Connect(); err != nil {
		return "", err
	}
	// Only closing the socket ends a read.
	conn := agent.Conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer conn.Close()
	packet, err := agent.Get(e.texts[1:])
	if err != nil {
		return "", errors.New("no answer; the address or the community may be wrong")
	}
	if packet.Error != gosnmp.NoError || len(packet.Variables) != 1 || packet.Variables[0].Value == nil {
		return "", errors.New("the agent has no such OID")
	}
	if text, isText := packet.Variables[0].Value.([]byte); isText {
		return string(text), nil
	}
	return fmt.Sprint(packet.Variables[0].Value), nil
}
