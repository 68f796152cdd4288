package replay

import "github.com/scopememory/scopememory/rules"

// Gain is a kind of new access.
type Gain string

// The kinds of new access.
const (
	GainRuns  Gain = "runs"  // a call runs that waited or was refused
	GainWaits Gain = "waits" // a call that was refused can be approved
	GainCalls Gain = "calls" // a grant allows more calls
	GainTTL   Gain = "ttl"   // a grant lasts longer
)

// Example is a call that gets further under the new policy, or gets a larger grant.
type Example struct {
	Text string `json:"text"`
	Kind Gain   `json:"kind"`
	// Section and Name are those of the change that led to it.
	Section string `json:"section"`
	Name    string `json:"name"`

	Session rules.TestSession `json:"session"`
	// At is when the session starts.
	At rules.Time `json:"at"`
	// Root is set if the session is a running one, with the grants that each snapshot holds for it.
	Root string `json:"root,omitzero"`
	// Holds is a grant that the session is taken to have under both policies.
	Holds *rules.Grant `json:"holds,omitzero"`
	// Earlier happens first, under each policy in turn or, if Midway, under the old one for both.
	Earlier []ExampleStep `json:"earlier,omitzero"`
	Midway  bool          `json:"midway,omitzero"`
	Call    ExampleCall   `json:"call"`

	From        rules.Outcome `json:"from"`
	FromReasons rules.Set     `json:"from_reasons,omitzero"`
	To          rules.Outcome `json:"to"`
	// FromGrant and ToGrant are set if the outcomes rank the same: the limits of the grant that the call gets or asks for.
	FromGrant GrantLimits `json:"from_grant,omitzero"`
	ToGrant   GrantLimits `json:"to_grant,omitzero"`
}

// ExampleCall is a call as an agent would send it.
type ExampleCall struct {
	Tool      string     `json:"tool"`
	Arguments rules.JSON `json:"arguments"`
	// Digest is set for a grant of exact arguments, which are not stored: Arguments stands in for them.
	Digest rules.Digest `json:"arguments_digest,omitzero"`
}

// ExampleStep repeats a call, approves the open requests or moves the clock.
type ExampleStep struct {
	Call    ExampleCall    `json:"call,omitzero"`
	Times   int            `json:"times,omitzero"`
	Approve bool           `json:"approve,omitzero"`
	Wait    rules.Duration `json:"wait,omitzero"`
}

// GrantLimits says how long a grant lasts and how many calls it allows.
type GrantLimits struct {
	TTL   rules.Duration `json:"ttl"`
	Calls int            `json:"calls"`
}
