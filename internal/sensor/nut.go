package sensor

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/internal/util/web"
)

// upsAddress is UPS[@HOST[:PORT]], as upsc takes it.
var upsAddress = regexp.MustCompile(`^([\w.-]+)(?:@([\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?)?$`)

// CheckUPS returns an error, which is a clause, unless text is the address of a UPS.
func CheckUPS(text string) error {
	if !upsAddress.MatchString(text) {
		return errors.New(`must be UPS@HOST or UPS@HOST:PORT, such as "ups@localhost"`)
	}
	return nil
}

// upsFaults explains the errors that upsd gives for GET VAR.
var upsFaults = map[string]string{
	"UNKNOWN-UPS":          "the server has no such UPS; `upsc -l` lists them",
	"VAR-NOT-SUPPORTED":    "the UPS has no such variable; `upsc UPS` lists them",
	"DATA-STALE":           "the server's data is stale, since its driver has lost the UPS",
	"DRIVER-NOT-CONNECTED": "the server's driver for the UPS is not running",
}

// getUPSVariable asks a server of Network UPS Tools. Reading needs no login.
func getUPSVariable(ctx context.Context, s *policy.Sensor) (string, error) {
	if err := CheckUPS(textOf(s.NUT)); err != nil {
		return "", fmt.Errorf("nut %w", err)
	}
	parts := upsAddress.FindStringSubmatch(textOf(s.NUT))
	subject := "VAR " + parts[1] + " " + s.Variable
	var line string
	err := ulimit.Run(ctx, ulimit.Socket, func() (err error) {
		line, err = exchangeLines(ctx, cmp.Or(parts[2], "localhost")+":"+cmp.Or(parts[3], "3493"), "GET "+subject+"\nLOGOUT\n")
		return err
	})
	if err != nil {
		return "", fmt.Errorf("the UPS server cannot be reached: %w", web.Reason(ctx, err))
	}
	if words := strings.Fields(line); len(words) > 1 && words[0] == "ERR" {
		return "", errors.New(cmp.Or(upsFaults[words[1]], fmt.Sprintf("the UPS server answers %.40q", words[1])))
	}
	// The server spells the names as they were asked for.
	value, isAnswer := strings.CutPrefix(strings.TrimSpace(line), subject+" ")
	words := strings.Fields(strings.Trim(value, `"`))
	switch {
	case !isAnswer:
		return "", errors.New("the server does not speak the protocol of NUT")
	case s.Contains == "":
		return strings.Join(words, " "), nil
	case len(words) == 0 || words[0] == "WAIT":
		// upsd reports WAIT until the driver has told it the status, and that is no sign that a flag is clear.
		return "", errors.New("the server has yet to hear from the UPS")
	default:
		return textOfTruth(slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, s.Contains) })), nil
	}
}

// exchangeLines sends a request, and returns the first line of the answer.
func exchangeLines(ctx context.Context, address, request string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, request); err != nil {
		return "", err
	}
	return bufio.NewReader(io.LimitReader(conn, maxReadingBytes)).ReadString('\n')
}
