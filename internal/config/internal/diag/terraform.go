package diag

// TerraformGuide ends the detail of an error about something that Terraform has and napctl does not.
const TerraformGuide = "See docs/guides/coming-from-terraform.md."

// These say what to write in place of a Terraform block, attribute or reference, such as count.index.
// They apply only where napctl does not have the name.
var (
	TerraformBlocks = map[string]string{
		"resource":    `napctl switches machines that exist already. Declare each in a node "NAME" block, with a power block inside.`,
		"data":        `To find cloud instances, write a discover block. To read an inventory, write csvdecode(file("NAME")) in a local.`,
		"module":      "Every *.hcl file in the directory is read, so move the blocks into such a file. Repeat nodes with a nodes block and for_each.",
		"output":      "Remove it, and read the results with `napctl status --json` or `napctl plan --json`.",
		"terraform":   `Remove it: providers are built in. In place of a backend, set state_dir in a settings block, or write a state "etcd" block.`,
		"backend":     `Set state_dir in a settings block, or write a state "etcd" block.`,
		"import":      "Declare the machine in a node block, and run `napctl adopt NODE` to let napctl stop it.",
		"removed":     "Delete the node block. To keep napctl from stopping a node that is still declared, run `napctl adopt --undo NODE`.",
		"lifecycle":   "In place of prevent_destroy, set always_on = true on the node. To leave a node alone for a while, run `napctl hold NODE`.",
		"provisioner": `To switch a node with commands, write a power "exec" block. To wait for a service, write a ready block.`,
		"connection":  `Put the address and the login in the power block. For SSH, run ssh in a power "exec" block.`,
		"timeouts":    `Set timeout, as in timeout = "15m", on the node.`,
		"dynamic":     "Write each nested block out. Its attributes may use each, to differ between nodes.",
		"validation":  "Remove it, and set type to restrict the variable.",
	}
	TerraformAttributes = map[string]string{
		"depends_on": `In the node block, set run_needs to the nodes that must be on while it runs, as in run_needs = ["nfs"].`,
		"count":      `For several nodes, put a host list in the label, as in node "worker[1-4]", or write a nodes block with for_each.`,
		"for_each":   "Only nodes and vms blocks have for_each. Write one of those, or write each block out.",
		"provider":   `A node names its provider in the label of a power block, as in power "ipmi" { ... }.`,
		"alias":      "Each kind has one provider block, which gives defaults. Set the attributes that differ in the node's power block.",
	}
	TerraformReferences = map[string]string{
		"count":     "In place of count.index, write each.index, or each.number for the number in the node's name.",
		"self":      "Write each.name for the node's name, or each.value for its item of for_each.",
		"data":      `Read outside values with file("NAME") or env("NAME"), or pass them in a variable.`,
		"module":    "Every *.hcl file in the directory shares one set of locals, so write local.NAME.",
		"path":      "Write a relative path, which starts at the configuration's directory.",
		"terraform": "There are no workspaces. Give each site a directory of its own, or pass the name in a variable.",
	}
)
