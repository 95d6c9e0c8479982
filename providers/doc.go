// Package providers is the contract between napctl and the devices that switch
// power, and the wrappers that every protocol shares. Each protocol is a
// sub-package, and providers/all lists them.
package providers
