# The nodes of the site, and what each needs. napctl reads every *.hcl file here.
#
# These devices are simulated, so nothing real is switched. To drive one of your
# own, put a block like one of these in the place of its power "sim" {}:
#
#   power "ipmi" {                # a server's BMC; or "redfish"
#     address  = "192.0.2.101"
#     username = "admin"
#     password = var.bmc_password
#   }
#
#   power "snmp" {                # a PDU's outlet, or a PoE port
#     address   = "192.0.2.9"
#     community = var.pdu_community
#     model     = "apc"
#     outlet    = 1
#   }
#
# Declare each secret, and give it in the environment as NAPCTL_VAR_bmc_password:
#
#   variable "bmc_password" { sensitive = true }
#
# Then `napctl validate --connect` tries each device, and switches nothing.

node "head" {
  always_on = true # never switched; give this to the machine that runs napctl
  watts     = 150
}

node "switch" {
  watts       = 100  # on and idle; a plan draws the least of these
  start_takes = "1m" # for estimates, and to be ready when a schedule begins
  power "sim" {}
}

node "files" {
  watts       = 300
  start_takes = "3m"
  run_needs   = "switch" # started before this node, and stopped after it
  power "sim" {}
}

# A host list: worker1, worker2, worker3 and worker4.
node "worker[1-4]" {
  watts       = 250
  start_takes = "2m"
  tags        = ["compute"]
  run_needs   = ["switch", "files"]
  power "sim" {}
}
