# How napctl reaches the devices. A provider block holds the defaults for every
# power block of its kind.
#
# Keep the secrets out of these files, and off the command line, where other
# users can see them: set NAPCTL_VAR_bmc_password and so on, or use --var-file.

variable "bmc_password" {
  description = "The password of the user napctl on every BMC."
  sensitive   = true
}

variable "pdu_auth_password" {
  description = "The PDU's SNMP version 3 authentication password."
  sensitive   = true
}

variable "pdu_priv_password" {
  description = "The PDU's SNMP version 3 privacy password."
  sensitive   = true
}

provider "ipmi" {
  username = "napctl" # The operator privilege is enough.
  password = var.bmc_password
}

# Before the first apply, compare `napctl status` with the PDU's own display: a
# wrong outlet number cuts the wrong machine.
provider "snmp" {
  address       = "192.0.2.9"
  model         = "apc"
  username      = "napctl"
  auth_password = var.pdu_auth_password
  priv_password = var.pdu_priv_password
}

# The credentials come from the AWS SDK's usual chain.
provider "ec2" {
  region = "eu-west-1"
}
