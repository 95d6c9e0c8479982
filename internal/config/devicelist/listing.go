// Package devicelist holds the result of a discover block, which the state stores and the configuration turns into nodes.
package devicelist

import "github.com/napctl/napctl/fleet"

// Listing is the devices that were last found, and the error of a later attempt, if one failed.
// Its JSON form is part of the stored format.
type Listing struct {
	Found   []fleet.FoundDevice `json:"found,omitempty"`
	Failure string              `json:"failure,omitzero"`
}
