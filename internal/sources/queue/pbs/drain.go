package pbs

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// PBS has one comment for each node, so napctl's mark shares it with the administrator's note: "MARK; NOTE".
const noteSeparator = "; "

// dialect is how a family's pbsnodes changes a node.
type dialect struct {
	// The online flag clears "offline" alone. In the other family, the same flag also sets or clears "down".
	online, comment string
	// limit is the length of the longest comment, in bytes.
	limit int
}

var (
	// The pbsnodes of OpenPBS cuts a longer comment without a word, although qmgr can set one.
	openPBS = dialect{online: "-r", comment: "-C", limit: 79}
	// Torque's server refuses a longer note, unless it was built after January 2016.
	torque = dialect{online: "-c", comment: "-N", limit: 256}
)

func dialectOf(isOpenPBS bool) dialect {
	if isOpenPBS {
		return openPBS
	}
	return torque
}

// write joins a mark and a note. It shortens the reason to fit, down to its first character.
func (d dialect) write(reason, note string) string {
	if note != "" {
		note = noteSeparator + note
	}
	for len(scheduler.Mark(reason))+len(note) > d.limit && len(reason) > 1 {
		_, size := utf8.DecodeLastRuneInString(reason)
		reason = strings.TrimSpace(reason[:len(reason)-size])
	}
	if reason == "" {
		reason = "?"
	}
	return scheduler.Mark(reason) + note
}

// read is the reverse of write. A comment with no mark is all note.
func (d dialect) read(comment string) (reason, note string, isMarked bool) {
	mark, note, _ := strings.Cut(comment, noteSeparator)
	reason, isMarked = scheduler.ReadMark(mark)
	// Somebody has added to a comment that is this long, and pbsnodes could not put the note back.
	if !isMarked || d == openPBS && len(comment) > d.limit {
		return "", comment, false
	}
	return reason, note, true
}

// hasRoom reports whether a note can be given a mark, and be put back as it was. Torque takes "-N n" to clear the note.
func (d dialect) hasRoom(note string) bool {
	return len(d.write("?", note)) <= d.limit && (d != torque || note != "n")
}

func (c *client) Drain(ctx context.Context, node scheduler.Node, reason string) error {
	cluster, err := c.knownCluster(ctx)
	if err != nil {
		return err
	}
	d := dialectOf(cluster.isOpenPBS)
	var args []string
	if node.Service != scheduler.DrainedByNapctl {
		args = append(args, "-o")
	}
	comment := d.write(reason, node.Note)
	isWritten := node.Service == scheduler.DrainedByNapctl && comment == d.write(node.Reason, node.Note)
	if !node.HasNoRoomForMark && !isWritten {
		args = append(args, d.comment, comment)
	}
	return c.change(ctx, node, args)
}

func (c *client) Resume(ctx context.Context, node scheduler.Node) error {
	cluster, err := c.knownCluster(ctx)
	if err != nil {
		return err
	}
	d := dialectOf(cluster.isOpenPBS)
	var args []string
	if node.Service == scheduler.DrainedByNapctl {
		args = append(args, d.online)
	}
	if !node.HasNoRoomForMark {
		args = append(args, d.comment, node.Note)
	}
	return c.change(ctx, node, args)
}

func (c *client) change(ctx context.Context, node scheduler.Node, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return c.programs.Run(ctx, c.programs.Command("pbsnodes", slices.Concat(args, []string{"--", node.Name})...))
}
