package learning

import "github.com/scopememory/scopememory/rules"

// FeedbackEvent is the type of the ledger's events that hold [Feedback], and of their subjects.
const FeedbackEvent = "feedback"

// Report is an agent's own account of how its access fitted the goal. It is untrusted.
type Report struct {
	Outcome  string    `json:"outcome"`
	Missing  rules.Set `json:"missing_tools,omitempty"`
	Unneeded rules.Set `json:"unneeded_tools,omitempty"`
	Comment  string    `json:"comment,omitzero"`
}

// Feedback is a report, with where it came from.
type Feedback struct {
	Session string `json:"session"`
	Team    string `json:"team"`
	Recipe  string `json:"recipe,omitzero"`
	Report
}
