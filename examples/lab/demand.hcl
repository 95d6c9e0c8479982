demand "baseline" { needs = "worker[1-2]" }
