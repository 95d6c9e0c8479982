variable "workers" { default = 4 }

node "head" {
  always_on = true
  watts     = 180
}

nodes "workers" {
  for_each  = "worker[1-${var.workers}]"
  watts     = 250
  run_needs = "head"
  power "plug" {}
}
