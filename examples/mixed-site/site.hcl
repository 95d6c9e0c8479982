# A site to copy from: servers on IPMI, network gear on a PDU, and EC2 instances
# for bursts. Its addresses and instance IDs are made up. Until you have put in
# your own, run only what touches no device:
#
#   export NAPCTL_VAR_bmc_password=example
#   export NAPCTL_VAR_pdu_auth_password=example-auth NAPCTL_VAR_pdu_priv_password=example-priv
#   napctl validate
#   napctl plan --observed observed.json
#   napctl plan --observed observed.json --var cores=640 --var burst=1
#
# Then go on with `napctl status`, `napctl plan` and `napctl apply`. napctl stops
# no machine that was already running until you hand it over with `napctl adopt`.

locals {
  # The BMCs and the PDU are reached from the head node, through this switch.
  management = ["head", "mgmt_switch"]

  # For the idle checks. Only exit code 0 means idle, so a node that cannot be
  # reached is taken to be busy.
  ssh = ["ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"]
}

# napctl runs here. With always_on and no power block, a node is taken to be on.
node "head" {
  always_on = true
  watts     = 180
}

node "mgmt_switch" {
  always_on = true
  watts     = 40
}

# One label makes leaf1 and leaf2. An outlet has no graceful stop, so use an outlet
# only for gear that can lose power at any time.
node "leaf[1-2]" {
  watts       = 150
  on_needs    = local.management # Needed while it starts...
  off_needs   = local.management # ...and while it stops.
  start_takes = "2m"             # For estimates, and not a time limit.
  power "snmp" { outlet = each.number }

  # The outlet is on long before the switch forwards anything.
  ready "tcp" { address = "192.0.2.${10 + each.number}:22" }
}

node "vpn" {
  watts       = 30
  on_needs    = local.management
  off_needs   = local.management
  start_takes = "1m"
  power "snmp" { outlet = 3 }
  ready "http" { url = "http://192.0.2.13/health" }
}

# With no force_after, its power is never cut: a shutdown that hangs is a failed
# step, and is left for a person.
node "files" {
  watts         = 400
  standby_watts = 10
  run_needs     = any_of("leaf1", "leaf2") # Needed for as long as it runs.
  on_needs      = local.management
  off_needs     = local.management
  start_takes   = "4m"
  stop_takes    = "2m"
  timeout       = "15m"
  power "ipmi" { address = "192.0.2.20" }
  ready "tcp" { address = "192.0.2.21:2049" } # Workers wait for NFS, and not for power.
}

# worker[01-08] hang off leaf1 and worker[09-16] off leaf2, so the least power
# comes from filling one rack before waking the other.
node "worker[01-16]" {
  watts         = 250
  standby_watts = 5
  capacity      = { cores = 64 }
  tags          = ["compute"]
  run_needs     = ["files", each.number <= 8 ? "leaf1" : "leaf2"]
  on_needs      = local.management
  off_needs     = local.management
  start_takes   = "3m"
  stop_takes    = "1m"
  force_after   = "5m" # Workers keep no data, so a shutdown that hangs ends in a cut.
  power "ipmi" { address = cidrhost("192.0.2.0/24", 100 + each.number) }
  ready "tcp" { address = "${cidrhost("192.0.2.0/24", 200 + each.number)}:22" }

  # Checked when planning, and again just before the stop. Supply your own is-idle.
  idle "exec" {
    command = concat(local.ssh, [cidrhost("192.0.2.0/24", 200 + each.number), "/usr/local/bin/is-idle"])
  }
}

# An inventory makes one node for each key.
nodes "cloud" {
  for_each = {
    burst1 = "i-0123456789abcdef0"
    burst2 = "i-0123456789abcdef1"
  }
  watts       = 100 # What the planner minimises. For an instance, let it stand for the price.
  tags        = ["burst"]
  run_needs   = ["vpn", "files"]
  start_takes = "1m"
  power "ec2" { instance_id = each.value }
}

# Sixteen power supplies starting together would trip the breaker.
limit "inrush" {
  nodes        = "worker[01-16]"
  max_starting = 4
  stagger      = "2s"
}
