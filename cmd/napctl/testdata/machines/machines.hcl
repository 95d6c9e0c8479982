# Makes each power "exec" {} block a machine of machine.sh.
provider "exec" {
  status    = ["sh", "machine.sh", "status", each.name]
  off_codes = [3]
  on        = ["sh", "machine.sh", "on", each.name]
  off       = ["sh", "machine.sh", "off", each.name]
}
