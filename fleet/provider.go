package fleet

import (
	"cmp"
	"slices"
	"time"
)

// ProviderKind is all that the configuration needs to know of a provider.
type ProviderKind struct {
	// Name is the label of its power and provider blocks.
	Name       string
	Attributes []Attribute
	// Describe checks one node's settings, which already have the right types
	// and every required attribute, and says what device they mean. It does no
	// I/O. Each fault is a *SettingError, and several are joined with errors.Join.
	// The DeviceInfo must not depend on the value of a secret.
	Describe func(Settings) (DeviceInfo, error)
	// DiscoveredBy is set for a kind that can list its devices. It is the attribute that takes a listed device's ID.
	// ExampleID is an ID that Describe accepts.
	DiscoveredBy, ExampleID string
	// Hypervisor, for a kind that can run VMs, has the same Name and describes a node's hypervisor block.
	Hypervisor *ProviderKind
	// ImpliesHypervisor gives a hypervisor with no settings to a host that has this power block and no hypervisor block.
	ImpliesHypervisor bool
	// IsVirtual says that its devices are cloud instances or VMs, which a cap on the whole site leaves out.
	IsVirtual bool
}

// FoundDevice is a device that a provider has listed. Its JSON form is part of the stored format.
type FoundDevice struct {
	// ID is also the name of its node.
	ID   string            `json:"id"`
	Type string            `json:"type,omitzero"`
	Tags map[string]string `json:"tags,omitempty"`
}

// StandInSecret is the text of every secret when a site is loaded without its secrets. Describe must accept it. A map of
// secrets is then empty.
const StandInSecret = "withheld"

// Attribute is one entry in the schema of a power block.
type Attribute struct {
	Name     string
	Type     AttributeType
	Required bool
}

// SettingError is a fault in one attribute of a power block.
type SettingError struct {
	Attribute string
	// Problem is a clause that never quotes a secret, such as "must be at least 1".
	Problem string
}

func (e *SettingError) Error() string { return e.Attribute + " " + e.Problem }

// Operation is a command that changes a device's power.
type Operation string

// The operations.
const (
	PowerOn Operation = "on"
	// Shutdown asks the system to stop itself.
	Shutdown Operation = "shutdown"
	// Cut removes power at once.
	Cut Operation = "cut"
)

// DeviceInfo is what a provider makes of a node's settings.
type DeviceInfo struct {
	// Identity names the thing that is switched, such as an outlet or a BMC, in a canonical spelling. No two nodes may share
	// an Identity. It is shown and stored, so it must hold no secret. It is empty if the provider cannot tell.
	Identity string
	// StatusSource names where the state is read, if that can be configured separately from what is switched. No two nodes
	// may share a StatusSource, and it must hold no secret.
	StatusSource string
	// Host is the host name or address within Identity, if there is one. napctl resolves it to find two spellings of one
	// device.
	Host string
	// Account names the login that reaches the device, if there is one. When the login is refused, every device with the
	// same Account is left alone. It must hold no secret.
	Account string
	// Operations are those that the device offers.
	Operations []Operation
	// SendOnly devices cannot be read.
	SendOnly bool
	// Idempotent devices are not harmed by a second PowerOn or Cut, so a command that may have been lost is sent again.
	Idempotent bool
	// Settle is how long the node may still be running after the device reads it as off.
	Settle time.Duration
	// Needs names the nodes that must count for the device to be used. They join
	// the node's OnNeeds and OffNeeds, unless another of its devices will do.
	Needs []string
	// NeedsDefinition is set for a hypervisor that can start a guest only if it knows the guest or is given its definition.
	NeedsDefinition bool
}

// Offers reports whether the device has the operation.
func (d DeviceInfo) Offers(op Operation) bool { return slices.Contains(d.Operations, op) }

// Device is one power block of a node.
type Device struct {
	// Node is the name of the node that the block belongs to.
	Node string
	// Kind is the Name of its ProviderKind.
	Kind     string
	Settings Settings
	// Feed, if set, names the redundant supply that the device switches.
	Feed string
	// Use, if set, lists which of "status", "on" and "off" the block is for. DeviceInfo then offers only those.
	Use []string
	DeviceInfo
}

// AttributeType says which field of a Setting an attribute fills.
type AttributeType uint8

// The attribute types. Only the two secret ones take sensitive values.
const (
	TypeText AttributeType = iota
	TypeInt
	TypeBool
	TypeDuration
	TypeTextList
	TypeIntList
	TypeSecret
	TypeSecretMap
)

// Setting is the value of one attribute, in the field that its type names.
type Setting struct {
	Text      string
	Int       int
	Bool      bool
	Duration  time.Duration
	TextList  []string
	IntList   []int
	Secret    Secret
	SecretMap map[string]Secret
}

// Settings holds the attributes that are set in a power block or in its
// provider's defaults. Nodes may share a map and its values, so neither is
// changed once built.
type Settings map[string]*Setting

// Has reports whether the attribute is set.
func (s Settings) Has(name string) bool { return s[name] != nil }

// Get returns the attribute's value, which is all zero if it is not set.
func (s Settings) Get(name string) Setting {
	if setting := s[name]; setting != nil {
		return *setting
	}
	return Setting{}
}

// Err is nil unless one of the secrets is lost.
func (s Settings) Err() error {
	for _, setting := range s {
		if setting == nil {
			continue
		}
		if err := cmp.Or(setting.Secret.Err(), SecretsErr(setting.SecretMap)); err != nil {
			return err
		}
	}
	return nil
}
