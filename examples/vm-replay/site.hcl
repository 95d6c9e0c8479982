# What would consolidating VMs save, and at what price in migrations and overload?
#
#   napctl simulate --var trace=/path/to/cpu.csv --compare algorithm=default,best_fit_decreasing --html report.html
#
# With no trace it generates a day of 300 VMs. The hosts and the VMs are those of CloudSim's PlanetLab
# experiments (Beloglazov and Buyya), with thousands of MIPS for cores.

variable "trace" { default = "" }
variable "vms" { default = 300 }      # with no trace
variable "length" { default = "24h" } # with no trace
variable "seed" { default = 1 }
variable "algorithm" { default = "default" }
variable "count_memory" { default = false } # the trace tells only of CPU

# These are the placement's defaults.
variable "window" { default = "1h" }
variable "fill" { default = 0.8 }
variable "overload" { default = 0.9 }
variable "consolidate_every" { default = "15m" }
variable "migration_watts" { default = 0 }

locals {
  vms = var.trace == "" ? var.vms : length(csvdecode(file(var.trace)))
  vm_types = [
    { cores = 2.5, memory_gb = 0.85 },
    { cores = 2, memory_gb = 1.7 },
    { cores = 1, memory_gb = 1.7 },
    { cores = 0.5, memory_gb = 0.6 },
  ]
  host_types = [
    { cores = 3.72, watts = [86, 89.4, 92.6, 96, 99.5, 102, 106, 108, 112, 114, 117] }, # HP ProLiant ML110 G4
    { cores = 5.32, watts = [93.7, 97, 101, 105, 110, 116, 121, 125, 129, 133, 135] },  # G5
  ]
}

nodes "hosts" {
  for_each   = "host[1-${ceil(local.vms * 0.76)}]"
  capacity   = { cores = local.host_types[each.index % 2].cores, memory_gb = 4 }
  load_watts = local.host_types[each.index % 2].watts
  power "sim" {}
  hypervisor "sim" {}
}

vms "guests" {
  for_each = "vm[1-${local.vms}]"
  size = {
    for resource, amount in local.vm_types[floor(4 * each.index / local.vms)] :
    resource => amount if resource == "cores" || var.count_memory
  }
}

placement {
  algorithm         = var.algorithm
  monitor           = ["cores"]
  window            = var.window
  fill              = { cores = var.fill }
  overload          = { cores = var.overload }
  consolidate_every = var.consolidate_every
  migration_watts   = var.migration_watts
  migration_takes   = "20s" # the mean VM's memory, over half of a gigabit link
}

simulation {
  seed = var.seed
  utilisation {
    file       = var.trace
    match      = "order"
    length     = var.length
    mean       = 0.12
    swing      = 0.3
    burstiness = 0.02
  }
}
