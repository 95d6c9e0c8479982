# The part of the Cloko cluster on which Amgalan Ganbat tried ClusterNap (2014
# thesis, section 5.1.1), on simulated devices. The needs are the thesis's, and
# so are the 13 minutes up and 6 minutes down. How those divide among the nodes,
# the watts and all names but cloko121 are made up.

variable "wanted" {
  description = "A host list of the compute nodes to have on."
  default     = "cloko121"
}

variable "initial" {
  description = "The power of each simulated device before its first command."
  default     = "off"
}

provider "sim" {
  initial = var.initial
  delay   = "300ms"
}

locals {
  # Every power command leaves from the management node, through its switch.
  management = ["mgmt", "mgmt_switch"]
}

node "mgmt" {
  always_on = true
  watts     = 200
}

node "mgmt_switch" {
  always_on = true
  watts     = 60
}

node "switch" {
  watts       = 450
  on_needs    = local.management
  off_needs   = local.management
  start_takes = "3m"
  stop_takes  = "1m"
  power "sim" {}
}

node "raid" {
  watts       = 500
  on_needs    = local.management
  off_needs   = local.management
  start_takes = "3m"
  stop_takes  = "1m"
  power "sim" {}
}

node "fileserver" {
  watts         = 400
  standby_watts = 20
  run_needs     = ["switch", "raid"]
  on_needs      = local.management
  off_needs     = local.management
  start_takes   = "5m"
  stop_takes    = "3m"
  power "sim" {}
}

node "cloko[121-123]" {
  watts         = 400
  standby_watts = 20
  run_needs     = ["switch", "fileserver"]
  on_needs      = local.management
  off_needs     = local.management
  start_takes   = "5m"
  stop_takes    = "2m"
  power "sim" {}
}

demand "work" {
  needs = var.wanted
}
