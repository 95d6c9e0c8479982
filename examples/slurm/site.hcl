# An HPC cluster under Slurm's power saving. A job wakes its nodes, their leaf
# switch, the spines and the file server. They go off again after the last node.
#
# Put each secret in its file beside this one, and run `napctl apply` once. If Slurm's
# user cannot read those files, its calls are recorded, and cron does the switching.
# docs/guides/slurm-cluster.md has the steps.

provider "ipmi" {
  username = "admin"
  password = chomp(file("bmc.secret"))
}

provider "snmp" {
  address   = "192.0.2.9"
  community = chomp(file("pdu.secret"))
  model     = "raritan-px2"
}

node "head" {
  always_on = true
  watts     = 250
}

# One spine is enough, but `wants` keeps both on together, for redundancy.
node "spine[1-2]" {
  watts       = 300
  start_takes = "3m"
  wants       = "spine${3 - each.number}"
  power "snmp" { outlet = each.number }
}

node "leaf[1-2]" {
  watts       = 180
  start_takes = "3m"
  run_needs   = any_of("spine[1-2]")
  power "snmp" { outlet = 10 + each.number }
}

node "files" {
  watts       = 600
  start_takes = "5m"
  linger      = "30m"
  run_needs   = any_of("spine[1-2]")
  power "ipmi" { address = "192.0.2.20" }
  ready "tcp" { address = "files:2049" }
}

node "r[1-2]n[01-16]" {
  watts       = 220
  start_takes = "4m"
  tags        = ["compute"]
  run_needs   = ["files", "leaf${each.numbers[0]}"]
  power "ipmi" { address = cidrhost("198.51.100.0/24", 100 * each.numbers[0] + each.number) }
  ready "tcp" { address = "${each.name}:6818" }
}

# Without power_save, napctl would read the queue itself, from cron.
queue "slurm" {
  nodes      = tagged("compute")
  power_save = true
}

limit "inrush" {
  nodes   = tagged("compute")
  stagger = "1s"
}
