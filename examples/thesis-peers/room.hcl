# The thesis's room: ten racks of five chassis. napctl derives a rough recirculation matrix from the racks.

variable "matrix" { default = "" }
variable "scale" { default = 1 }
variable "red_line" { default = 35 }

node "n[1-50]" {
  rack          = "r${floor(each.index / 5) + 1}"
  standby_watts = 5
  level {
    speed      = 1
    watts      = 100
    peak_watts = 300
  }
  level {
    speed      = 1.04
    watts      = 100
    peak_watts = 336
  }
  level {
    speed      = 1.4
    watts      = 128
    peak_watts = 448
  }
  power "sim" {}
}

thermal {
  red_line = var.red_line
  scale    = var.scale
  slots    = var.matrix == "" ? null : hosts("n[1-50]")
  matrix   = var.matrix == "" ? null : file(var.matrix)
}
