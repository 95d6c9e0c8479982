# What would switching idle nodes off save on your cluster, and how much longer would jobs wait?
#
#   napctl simulate --var trace=/path/to/jobs.swf --var nodes=128 \
#     --compare profile=idle_timer,adaptive --compare idle_after=10m,30m,1h,2h --html report.html
#
# With no trace it generates four weeks of jobs.

variable "trace" { default = "" }
variable "nodes" { default = 128 }
variable "cpus" { default = 1 }             # for each node
variable "profile" { default = "adaptive" } # or always_on, idle_timer or fixed_spares
variable "idle_after" { default = "30m" }
variable "spares" { default = 4 } # for fixed_spares

locals { nodes = "n[1-${var.nodes}]" }

nodes "compute" {
  for_each      = local.nodes
  watts         = 100
  peak_watts    = 300
  standby_watts = 5
  start_takes   = "300s"
  linger        = var.profile == "adaptive" ? "0s" : var.idle_after
  power "sim" {}
}

mo_class "cluster" {}

mo "cluster" {
  class = "cluster"
  nodes = local.nodes
}

am_class "cluster" {
  manages = ["cluster"]
  profile = var.profile
}

simulation {
  system "hpc" "cluster" {
    cpus_per_node = var.cpus
    jobs {
      file         = var.trace
      count        = 4000
      mean_gap     = "10m"
      mean_runtime = "20m"
      rhythm       = 0.8
      burstiness   = 0.6
    }
  }
}
