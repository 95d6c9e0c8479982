# What is wanted. Whatever these demands do not need, directly or through other nodes, is stopped.

variable "cores" {
  description = "How many cores to have on site."
  type        = number
  default     = 256
}

variable "burst" {
  description = "How many EC2 instances to have in addition."
  type        = number
  default     = 0
}

demand "batch" {
  needs = capacity("cores", var.cores, tagged("compute"))
}

demand "burst" {
  needs = at_least(var.burst, tagged("burst"))
}
