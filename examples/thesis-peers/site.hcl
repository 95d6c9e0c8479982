# Scenario 3 of Norouzi's thesis (2016): three applications share 20 nodes, and lend them to each other.
#
#   napctl simulate --compare experiment=sla,green,switching,lending

variable "experiment" { default = "lending" }
variable "requests" { default = "" } # a file; without one, six hours are generated

# This multiplies a log of about 940 requests a second. With 1.12, the ratio of each
# application's mean load to its minimum number of nodes is the same as in scenario 1.
variable "load" { default = 1.12 }
variable "skew" { default = 1 } # multiplies the load of app2 alone

locals {
  # The first profiles, in experiments 3.1 to 3.4.
  profiles = {
    sla       = { system = "allocate", application = "sla" }
    green     = { system = "allocate", application = "green" }
    switching = { system = "switch", application = "green" }
    lending   = { system = "cooperate", application = "green" }
  }[var.experiment]
}

simulation {
  system "enterprise" "hosting" {
    allocator = "least_recirculation"
    application "app1" {
      class             = "application"
      min_nodes         = 2
      max_nodes         = 10
      requests_per_node = 1000
      requests {
        file      = var.requests
        scale     = var.load * 2
        mean_rate = 2000
        swing     = 0.9
        cycle     = "3h"
        length    = "6h"
      }
    }
    application "app2" {
      class             = "application"
      min_nodes         = 2
      max_nodes         = 10
      requests_per_node = 500
      requests {
        file      = var.requests
        scale     = var.load * var.skew
        mean_rate = 2000
        swing     = 0.9
        cycle     = "2h"
        length    = "6h"
      }
    }
    application "app3" {
      class             = "application"
      min_nodes         = 3
      max_nodes         = 15
      requests_per_node = 1000 / 3
      requests {
        file      = var.requests
        scale     = var.load
        mean_rate = 2000
        swing     = 0.9
        cycle     = "6h"
        length    = "6h"
      }
    }
  }
}

mo_class "system" {}

mo_class "application" {
  properties = { min_nodes = 1, max_nodes = 1 }
  # A simulation runs neither command.
  sensor "sla_violations" { exec = ["/usr/local/bin/sla-violations", mo.name] }
  actuator "frequency" { exec = ["/usr/local/bin/set-frequency", node.name, node.speed] }
}

mo "hosting" {
  class = "system"
  nodes = "n[1-20]"
}

am_class "system" {
  manages = ["system"]
  profile = local.profiles.system
}

am_class "application" {
  manages = ["application"]
  profile = local.profiles.application
}

topology {
  hierarchy {
    over  = "system"
    under = "application"
  }
  peers { classes = ["application", "application"] }
}
