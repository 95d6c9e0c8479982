package views

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/napctl/napctl/fleet"
)

const (
	frameTime    = 100 * time.Millisecond
	widestBar    = 24
	defaultWidth = 80
)

// NewLive returns the Progress for a terminal: steps that have ended scroll by,
// above one line with a bar and the steps under way. It changes no mode of the
// terminal and never hides the cursor, so even kill -9 leaves nothing to restore.
func NewLive(terminal *os.File, colours colorprofile.Profile, f *fleet.Fleet) *Progress {
	p := newProgress(f)
	p.live = true
	go drawUntilClosed(p, time.Tick(frameTime), func(isLast bool) {
		frame := bytes.NewBufferString("\r" + ansi.EraseScreenBelow)
		text := &colorprofile.Writer{Forward: frame, Profile: colours}
		_, _ = text.Write(p.takeLines())
		if !isLast {
			_, _ = text.WriteString(p.bar(widthOf(terminal)))
			// With the cursor at the start of the line, the next frame erases the whole bar, even if a resize has wrapped it.
			frame.WriteByte('\r')
		}
		_, _ = frame.WriteTo(terminal)
	})
	return p
}

func widthOf(terminal *os.File) int {
	if width, _, err := term.GetSize(terminal.Fd()); err == nil && width > 0 {
		return width
	}
	return defaultWidth
}

// bar returns a line that is narrower than width, so that it never wraps.
func (p *Progress) bar(width int) string {
	p.mu.Lock()
	done, total := p.done, max(p.done, p.total, 1)
	p.mu.Unlock()
	cells := min(widestBar, width/5)
	filled := cells * done / total
	line := fmt.Sprintf("  %s%s %d/%d  %s", green.Render(strings.Repeat("█", filled)),
		faint.Render(strings.Repeat("░", cells-filled)), done, total, time.Since(p.began).Truncate(time.Second))

	var counts, names []string
	for _, work := range slowWork {
		if subjects := p.namesDoing(work); len(subjects) > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", len(subjects), work))
			names = append(names, work+" "+(&page{}).fold(subjects))
		}
	}
	if named := line + "  " + strings.Join(names, "; "); ansi.StringWidth(named) < width {
		return named
	}
	return ansi.Truncate(line+"  "+strings.Join(counts, ", "), width-1, "…")
}
