package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/trace"
)

// listen is trace.Listen with the configuration's secrets taken out once more, in case a device has quoted another device's.
func listen(listener func(trace.Event)) (stop func()) {
	return trace.Listen(func(event trace.Event) {
		event.Text, event.Body = process.Redact(event.Text), process.Redact(event.Body)
		listener(event)
	})
}

func (a *app) logHandler() slog.Handler {
	if a.json {
		return slog.NewJSONHandler(os.Stderr, nil)
	}
	return slog.NewTextHandler(os.Stderr, nil)
}

// startDebugLog heeds NAPCTL_LOG. A wrong value is only warned of, since it must not keep cron from its work.
func (a *app) startDebugLog() {
	switch level := os.Getenv("NAPCTL_LOG"); strings.ToLower(strings.TrimSpace(level)) {
	case "", "info":
	case "debug":
		handler := a.logHandler()
		listen(func(event trace.Event) {
			record := slog.NewRecord(event.Time, slog.LevelDebug, event.Text, 0)
			record.AddAttrs(slog.String("topic", event.Topic))
			if event.Node != "" {
				record.AddAttrs(slog.String("node", event.Node))
			}
			if event.Took > 0 {
				record.AddAttrs(slog.Duration("took", event.Took))
			}
			_ = handler.Handle(context.Background(), record) // There is nowhere else to say that stderr has failed.
		})
	default:
		views.Notice(a.stderr(), fmt.Sprintf(`Warning: NAPCTL_LOG is %q, and is ignored. Set it to "debug", or leave it unset.`, level))
	}
}
