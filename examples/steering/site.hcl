# 64 GPU nodes in eight racks, which are asked for by kind and not by name.
variable "strategy" { default = "least_disruptive" }
variable "rejection" { default = "hand_back" }
variable "requests" { default = 500 }
variable "seed" { default = 1 }

# The most nodes in one request. Fixed groups cannot serve a request for more than 8.
variable "widest" { default = 32 }
variable "mean_gap" { default = "5m" }

node "gpu[01-64]" {
  kind          = "gpu"
  rack          = "r${floor(each.index / 8) + 1}"
  watts         = 300
  peak_watts    = 1200
  standby_watts = 10
  start_takes   = "2m"
  linger        = "10m"
  power "sim" {}
}

steering {
  group_strategy = var.strategy
  rejection      = var.rejection
  switch_size    = 4
}

simulation {
  seed = var.seed
  system "leases" "gpu" {
    node_kind = "gpu"
    jobs {
      count        = var.requests
      mean_gap     = var.mean_gap
      mean_runtime = "1h"
      max_nodes    = var.widest
    }
  }
}
