settings { state_dir = "state" }

node "n[1-4]" {
  watts = 100
  power "exec" {}
}

demand "work" { needs = "n1" }
