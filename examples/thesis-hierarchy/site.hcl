# Scenario 2 of Norouzi's thesis (2016): two HPC systems and a cooler, under a manager of the data centre.
#
#   napctl simulate --compare experiment=none,sla,green,switching,cooler,base_speed

variable "experiment" { default = "cooler" }
variable "jobs1" { default = "" } # files; without them, the jobs of table 7-11 are generated
variable "jobs2" { default = "" }

locals {
  # Each manager's first profile, in experiments 2.1 to 2.5.
  profiles = {
    none      = { hpc1 = "all_on", hpc2 = "all_on", datacenter = "passive", cooler = "passive" }
    sla       = { hpc1 = "sla", hpc2 = "absent", datacenter = "passive", cooler = "passive" }
    green     = { hpc1 = "green", hpc2 = "absent", datacenter = "passive", cooler = "passive" }
    switching = { hpc1 = "green", hpc2 = "absent", datacenter = "steer_one", cooler = "passive" }
    cooler    = { hpc1 = "green", hpc2 = "green", datacenter = "steer_both", cooler = "watch" }
    # This one is not in the thesis. It is `cooler` with no policy that raises a frequency.
    base_speed = { hpc1 = "base_speed", hpc2 = "base_speed", datacenter = "cool_only", cooler = "watch" }
  }[var.experiment]
}

simulation {
  system "hpc" "hpc1" {
    allocator       = "least_recirculation"
    jobs_wake_nodes = false
    jobs {
      file         = var.jobs1
      count        = 200
      mean_gap     = "1m"
      mean_runtime = "500s"
      mean_nodes   = 2
      load         = 0.44
      longest_wait = "2m"
    }
  }
  system "hpc" "hpc2" {
    enabled         = local.profiles.hpc2 != "absent"
    allocator       = "least_recirculation"
    jobs_wake_nodes = false
    jobs {
      file         = var.jobs2
      count        = 730
      mean_gap     = "3m"
      mean_runtime = "1098s"
      mean_nodes   = 4
      load         = 0.56
      longest_wait = "2m"
    }
  }
}

# To run these managers on a real site, give the nodes a queue block. A simulation runs no command.
mo_class "small_system" {
  sensor "sla_violations" { late_after = "2m" }
  actuator "frequency" { exec = ["/usr/local/bin/set-frequency", node.name, node.speed] }
}

mo_class "large_system" {
  sensor "sla_violations" { late_after = "2m" }
  actuator "frequency" { exec = ["/usr/local/bin/set-frequency", node.name, node.speed] }
}

mo_class "datacenter" {}
mo_class "cooler" {}

mo "datacenter" { class = "datacenter" }

mo "cooler" {
  class  = "cooler"
  parent = "datacenter"
}

mo "hpc1" {
  class  = "small_system"
  parent = "datacenter"
  nodes  = "n[1-20]"
}

mo "hpc2" {
  class  = "large_system"
  parent = "datacenter"
  nodes  = "n[21-50]"
}
