# Six hosts in two racks. A rack's switch is on only while one of its hosts is.
node "storage" {
  always_on = true
  watts     = 300
}

node "switch[1-2]" {
  watts = 120
  power "sim" { initial = "on" }
}

node "host[1-6]" {
  watts       = 200
  peak_watts  = 380
  capacity    = { cores = 16, memory_gb = 64 }
  run_needs   = ["storage", each.number <= 3 ? "switch1" : "switch2"]
  start_takes = "3m"
  power "sim" { initial = "on" }
  # On real hosts: hypervisor "libvirt" { uri = "qemu+ssh://${each.name}/system" }
  hypervisor "sim" { guests = ["web${each.number}"] }
}

vm "web[1-6]" {
  size = { cores = 4, memory_gb = 8 }
}

vm "db[1-2]" {
  size  = { cores = 4, memory_gb = 32 }
  apart = ["databases"]
}
