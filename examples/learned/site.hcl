# The measurements in power.csv are made up. This command made the model:
#   napctl learn power.csv --target watts --out watts.json

node "n[1-4]" {
  always_on  = true
  load_watts = [for i in range(11) : predict("watts.json", { utilisation = i / 10 })]
}
