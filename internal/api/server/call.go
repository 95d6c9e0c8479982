package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/daemon"
	"github.com/napctl/napctl/internal/managers/engine"
)

// call is one request, by somebody who is known.
type call struct {
	*Server
	*http.Request
	identity
	// These are set only while the call has the use of the site.
	service  api.Local
	site     *workspace.Workspace
	managers daemon.Managers
}

// refusal is an error with its status.
type refusal struct {
	status int
	Text   string `json:"error"`
}

func (r *refusal) Error() string { return r.Text }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func malformed(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

func statusOf(r *http.Request, err error) int {
	if refused, isRefusal := errors.AsType[*refusal](err); isRefusal {
		return refused.status
	}
	switch {
	case err == nil:
		return http.StatusOK
	case errors.As(err, new(ledger.ForbiddenError)):
		return http.StatusForbidden
	case errors.As(err, new(ledger.NotFoundError)), errors.Is(err, engine.ErrNotFound):
		return http.StatusNotFound
	case errors.As(err, new(ledger.NamesError)), errors.Is(err, engine.ErrInvalid), errors.Is(err, ledger.ErrInvalidVM), errors.Is(err, ledger.ErrNoKind),
		errors.Is(err, ledger.ErrInvalidCap):
		return http.StatusBadRequest
	case errors.Is(err, daemon.ErrStopping):
		return http.StatusServiceUnavailable
	case isSafe(r):
		return http.StatusInternalServerError
	default:
		return http.StatusConflict
	}
}

func respond(w http.ResponseWriter, r *http.Request, answer any, err error) {
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(writeWithin))
	if handler, isHandler := answer.(http.Handler); isHandler && err == nil {
		handler.ServeHTTP(w, r)
		return
	}
	status := statusOf(r, err)
	if err != nil {
		answer = refusal{Text: err.Error()}
	}
	if err != nil && r.ContentLength != 0 {
		// Otherwise net/http would wait for the rest of the body before it answered.
		w.Header().Set("Connection", "close")
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, status, answer)
}

func writeJSON(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document) // The caller has gone.
}

func (c *call) require(least role) error {
	if c.role < least {
		return refuse(http.StatusForbidden, "that takes the %s role, and %s has the %s role", least, c.name, c.role)
	}
	return nil
}

func (c *call) caller() daemon.Caller {
	return daemon.Caller{User: c.name, Command: "api", Admin: c.role == admin}
}

// empty is a body with no fields, or none.
type empty struct{}

// decode refuses unknown fields: a misspelt "nodes" must not pass for none.
func (c *call) decode(body any) error {
	if !hasBody(c.Request) {
		return nil
	}
	text, err := io.ReadAll(c.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return errTooLarge
	}
	if err == nil && !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		err = errors.New("it is no JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err == nil {
		err = decoder.Decode(body)
	}
	if err == nil && !json.Valid(text) {
		err = errors.New("something follows its end")
	}
	if err != nil {
		return malformed("cannot read the body: %v", err)
	}
	return nil
}

// use lends the site to work. The body is read before, and the answer written after, so a slow caller holds up nobody.
func (c *call) use(work func(*call) (any, error)) (answer any, err error) {
	turns := c.writes
	if isSafe(c.Request) {
		turns = c.reads
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-c.Context().Done():
		return nil, c.Context().Err()
	}
	try := func(controller *control.Controller, managers daemon.Managers) (err error) {
		c.service, c.site, c.managers = api.Local{Controller: controller}, controller.Workspace, managers
		answer, err = work(c)
		return err
	}
	err = c.daemon.Use(c.caller(), try)
	// The call may name something that an apply has only just added. With these statuses it has changed nothing.
	if status := statusOf(c.Request, err); (status == http.StatusBadRequest || status == http.StatusNotFound) && c.daemon.CatchUp(c.Context(), c.site.Config) {
		err = c.daemon.Use(c.caller(), try)
	}
	return answer, err
}

func reading(work func(*call) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) { return c.use(work) }
}

func taking[Body any](work func(*call, Body) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		var body Body
		if err := c.decode(&body); err != nil {
			return nil, err
		}
		return c.use(func(c *call) (any, error) { return work(c, body) })
	}
}

var errNoNodes = malformed("name some nodes")

// node finds the one in the path.
func (c *call) node() (fleet.NodeID, error) {
	id, found := c.site.Config.Fleet.Lookup(c.PathValue("name"))
	if !found {
		return 0, refuse(http.StatusNotFound, "no node is named %q", c.PathValue("name"))
	}
	return id, nil
}

// words is a caller's text that goes into the state, and so is bounded.
type words string

func (w *words) UnmarshalText(text []byte) error {
	const longest = 1000
	if len(text) > longest {
		return fmt.Errorf("a reason or a name has %d bytes at most", longest)
	}
	*w = words(text)
	return nil
}

// term turns seconds into a duration. Zero stands for the default.
func term(seconds float64) (time.Duration, error) {
	const longest = 100 * 365 * 24 * 3600
	if seconds != 0 && (seconds < 0.001 || seconds > longest) {
		return 0, malformed("seconds must be above 0, and no more than a hundred years")
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// query keeps the fault of any parameter that is read.
type query struct {
	url.Values
	err error
}

func (q *query) flag(name string) bool {
	value, err := strconv.ParseBool(q.Get(name))
	if err != nil && q.Has(name) {
		q.err = malformed("%s is true or false", name)
	}
	return value
}

func (q *query) number(name string, unset, least, most int) int {
	if !q.Has(name) {
		return unset
	}
	value, err := strconv.Atoi(q.Get(name))
	if err != nil || value < least || value > most {
		q.err = malformed("%s is a whole number from %d to %d", name, least, most)
	}
	return value
}
