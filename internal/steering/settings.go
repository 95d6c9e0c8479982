package steering

// Settings is the steering block.
type Settings struct {
	// Weights are relative to each other. None is negative, and at least one is above zero.
	Weights    Vector
	FollowLoad bool
	// Smoothing is the share of its weights that a level keeps at each request.
	Smoothing    float64
	FavouredSize Size

	GroupStrategy, SwitchStrategy Strategy
	// SwitchSize is how many groups a switch begins with.
	SwitchSize int
	// MinGroups and MergeWithMostFree are for the second stage of LeastDisruptive.
	MinGroups         int
	MergeWithMostFree bool

	Rejection   Rejection
	MaxRecycles int
}

// Defaults returns the settings of an empty block. They serve any request that one site has the free nodes for.
func Defaults() Settings {
	return Settings{
		Weights: Vector{1, 1, 1, 1}, Smoothing: 0.5, FavouredSize: Medium,
		GroupStrategy: LeastDisruptive, SwitchStrategy: LeastDisruptive, SwitchSize: 8, MinGroups: 1,
		Rejection: HandBack, MaxRecycles: 3,
	}
}

// Size names a shape of the management cost, by the groups that it favours.
type Size string

// The sizes, which are relative to the mean of a router's groups.
const (
	Small   Size = "small"
	Large   Size = "large"
	Medium  Size = "medium"
	Extreme Size = "extreme"
)

// Sizes lists them all.
func Sizes() []Size { return []Size{Small, Large, Medium, Extreme} }

// Strategy is how a part gets the free nodes that it lacks.
type Strategy string

// The strategies.
const (
	None            Strategy = "none"
	Dominate        Strategy = "dominate"
	WinWin          Strategy = "win_win"
	LeastDisruptive Strategy = "least_disruptive"
	Balanced        Strategy = "balanced"
	BestFit         Strategy = "best_fit"
)

// Strategies lists them all.
func Strategies() []Strategy {
	return []Strategy{None, Dominate, WinWin, LeastDisruptive, Balanced, BestFit}
}

// Rejection is what becomes of a request that a part cannot serve.
type Rejection string

// The ways to reject.
const (
	Outright Rejection = "outright"
	HandBack Rejection = "hand_back"
	Recycle  Rejection = "recycle"
)

// Rejections lists them all.
func Rejections() []Rejection { return []Rejection{Outright, HandBack, Recycle} }
