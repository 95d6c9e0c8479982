package redfish

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/httpdevice"
)

// notReady holds the message IDs with which an iDRAC and an iLO say that they are still busy with an earlier operation.
var notReady = []string{"SYS518", "InvalidOperationForSystemState"}

// statusError is a reply with an error status.
type statusError struct {
	httpdevice.Reply
	text string
}

func (e *statusError) Error() string { return e.text }

func statusOf(err error) int {
	if rejected, is := errors.AsType[*statusError](err); is {
		return rejected.Status
	}
	return 0
}

// message is a Redfish message. An iLO gives no text, but only an ID such as
// "iLO.2.14.InvalidOperationForSystemState" and arguments.
type message struct {
	Message, MessageID string
	MessageArgs        []json.RawMessage
}

func (m message) String() string {
	if m.Message != "" || len(m.MessageArgs) == 0 {
		return cmp.Or(m.Message, m.MessageID)
	}
	args := collect.Map(m.MessageArgs, func(arg json.RawMessage) string { return strings.Trim(string(arg), `"`) })
	return m.MessageID + " (" + strings.Join(args, ", ") + ")"
}

// messages is a list, or from some BMCs one message by itself.
type messages []message

func (ms *messages) UnmarshalJSON(text []byte) error {
	if strings.HasPrefix(string(text), "{") {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]message)(ms))
}

func (ms messages) String() string {
	return strings.TrimSpace(strings.Join(collect.Map(ms, message.String), " "))
}

func (c *client) rejection(what string, r httpdevice.Reply) error {
	var document struct {
		Error struct {
			Code, Message string
			Details       messages `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(r.Body, &document) // The status is enough where there is no more.
	reason := cmp.Or(document.Error.Details.String(), document.Error.Message, document.Error.Code)
	err := &statusError{r, strings.TrimRight(fmt.Sprintf("%s got %s: %s", what, r.StatusText(), c.Quote(reason)), ": .")}
	isNotReady := slices.ContainsFunc(notReady, func(name string) bool { return strings.Contains(string(r.Body), name) })
	switch {
	case r.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w: %w; check username and password", providers.ErrRefused, err)
	case r.Status == http.StatusTooManyRequests, r.Status == http.StatusServiceUnavailable, r.Status == http.StatusConflict, isNotReady:
		return fmt.Errorf("%w: %w", providers.ErrTransient, err)
	default:
		return err
	}
}

// failedRead is rejection for a request that can be repeated after any fault of the server.
func (c *client) failedRead(what string, r httpdevice.Reply) error {
	err := c.rejection(what, r)
	if r.Status/100 == 5 && r.Status != http.StatusNotImplemented {
		return fault.Mark(err, providers.ErrTransient)
	}
	return err
}
