module example.com/custom-provider

go 1.26.0

// The certificates of some BMCs have a negative serial number. Go reads this line only from the main module.
godebug x509negativeserial=1

require github.com/napctl/napctl v0.0.0

// In a copy of this module, point this at your checkout of napctl.
replace github.com/napctl/napctl => ../..
