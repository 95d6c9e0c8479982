package nodes

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// A hook may well wait for something, such as the last connections of a load balancer.
const defaultHookTimeout = 5 * time.Minute

// hookList is the before_stop blocks or the after_start blocks of a group.
type hookList struct{ blockList[fleet.Hook] }

func (list *hookList) add(d *decode.Decoder, block *syntax.Block) {
	schema := decode.Schema{Attributes: []string{"command", "env", "stdin", "timeout"}}
	if block.Type == "before_stop" {
		schema.Attributes = append(schema.Attributes, "undo")
	}
	var name string
	if len(block.Labels) > 0 {
		name, _ = d.UniqueLabel(block, "NAME", map[string]diag.Pos{})
	}
	if len(list.blocks) == fleet.MaxHooks {
		d.Report.Errorf(block.Pos, "Too many hooks", "A node may have %d %s blocks. Put some of the commands into one script.", fleet.MaxHooks, block.Type)
	}
	body := d.Check(block, schema, "This "+block.Type+" block")
	required := body.Require("command")
	command, undo := decode.Command.Field(body, "command"), decode.Command.Field(body, "undo")
	env, stdin := decode.SecretMap.Field(body, "env"), decode.Secret.Field(body, "stdin")
	timeout := decode.PositiveDuration.Field(body, "timeout")
	list.varies = list.varies || command.Varies() || undo.Varies() || env.Varies() || stdin.Varies() || timeout.Varies()

	list.blocks = append(list.blocks, func(each *eval.Each) fleet.Hook {
		args, status := command.Get(each)
		if status == decode.Unset && required != nil {
			d.Report.NodeErrorf(required.Pos, each.Name, "Missing command", "command must not be null. Give it a value.")
		}
		return fleet.Hook{
			Name: name, Command: args, Undo: undo.Value(each), Env: env.Value(each), Stdin: stdin.Value(each), Timeout: timeout.Or(each, defaultHookTimeout),
		}
	})
}
