# Four chassis in one rack, from the floor up. The lower ones send more of their heat round to the inlets.
# The devices are simulated, and the matrix and the log are made up.

variable "servers" {
  type    = number
  default = 8
}

node "n[01-16]" {
  watts         = 100
  peak_watts    = 300
  standby_watts = 5
  power "sim" {}
}

thermal {
  red_line      = 27
  min_supply    = 12
  slots         = ["n[01-04]", "n[05-08]", "n[09-12]", "n[13-16]"]
  matrix        = file("matrix.txt")
  planning_load = 0.8
}

settings {
  minimise         = "total_watts"
  min_saving_watts = 20
}

demand "work" {
  needs = at_least(var.servers, "n[01-16]")
}
