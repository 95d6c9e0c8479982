package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/napctl/napctl/internal/daemon"
)

// heartbeatEvery keeps proxies from closing a quiet stream.
const heartbeatEvery = 15 * time.Second

func (c *call) stream(w http.ResponseWriter, r *http.Request) {
	select {
	case c.streams <- struct{}{}:
		defer func() { <-c.streams }()
	default:
		respond(w, r, nil, refuse(http.StatusServiceUnavailable, "%d event streams are open already", cap(c.streams)))
		return
	}
	events, cancel := c.daemon.Board.Subscribe()
	defer cancel()
	heartbeat, controller := time.NewTicker(heartbeatEvery), http.NewResponseController(w)
	defer heartbeat.Stop()
	w.Header().Set("Content-Type", "text/event-stream")
	for text := frame(daemon.Event{Name: "fleet", Data: empty{}}); ; {
		_ = controller.SetWriteDeadline(time.Now().Add(writeWithin))
		if _, err := fmt.Fprint(w, text); err != nil || controller.Flush() != nil {
			return
		}
		select {
		case event, isOpen := <-events:
			if !isOpen {
				return
			}
			text = frame(event)
		case <-heartbeat.C:
			// The token may have been withdrawn.
			if _, err := c.identify(r); err != nil {
				return
			}
			text = ":\n\n"
		case <-c.daemon.Stopped():
			return
		case <-r.Context().Done():
			return
		}
	}
}

// frame relies on JSON to keep a user's text on one line.
func frame(event daemon.Event) string {
	data, err := json.Marshal(event.Data)
	if err != nil {
		return ":\n\n"
	}
	return fmt.Sprintf("event: %s\ndata: %s\n\n", event.Name, data)
}
