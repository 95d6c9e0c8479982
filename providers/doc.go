// Package providers is the contract between napctl and the devices that switch power.
//
// A provider drives one kind of device. To write one, implement [Provider] and describe it with a [Kind]:
//
//   - Check a power block's settings with a [SettingsParser].
//   - Talk to the device inside [WithSocket], and report each exchange to [Trace].
//   - Wrap the errors of this package, such as [ErrRefused], where they apply.
//   - Implement any of the optional interfaces: [Meter], [Inspector], [Identifier], [StartWatcher],
//     [Discoverer], [Recipient] and [Hypervisor].
//
// Package providertest checks a provider against the contract. The built-in providers are
// sub-packages, and package all lists them.
package providers
