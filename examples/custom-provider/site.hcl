# Two devices on a relay board. The stock napctl has no "modbus" provider, so
# run this with the binary that this folder builds.

# The board's address, as a host or host:port.
variable "board" {}

provider "modbus" { address = var.board }

node "camera" {
  watts = 6
  power "modbus" { coil = 0 }
}

node "floodlight" {
  watts = 30
  power "modbus" { coil = 1 }
}

demand "surveillance" { needs = "camera" }
