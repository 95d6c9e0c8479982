# A small lab on simulated devices. The manual's guides use it.

variable "initial" {
  description = "The power that the simulated devices begin with."
  default     = "off"
}

provider "sim" {
  initial = var.initial
}

node "head" {
  always_on = true
  watts     = 180
}

node "switch" {
  watts       = 150
  start_takes = "2m"
  power "sim" {}
}

node "files" {
  watts       = 400
  start_takes = "5m"
  run_needs   = "switch"
  power "sim" {}
}

node "worker[1-8]" {
  watts       = 250
  start_takes = "3m"
  tags        = ["compute"]
  run_needs   = ["switch", "files"]
  power "sim" {}
}
