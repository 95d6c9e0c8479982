// Command napctl keeps powered only what is needed, and gets there in a safe order.
package main

import "github.com/napctl/napctl"

func main() { napctl.Main(napctl.Options{}) }
