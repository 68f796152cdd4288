package rules

import "slices"

// Provenance says where the target of a call came from. Injected instructions arrive inside free text, and so do their targets.
type Provenance string

// The origins of a target, as a step's `from` names them.
const (
	// FromGoal is a value that is in the signed goal.
	FromGoal Provenance = "goal"
	// FromField is a whole field of a record that a tool returned, such as a message's sender.
	FromField Provenance = "field"
	// FromText was seen only inside free text.
	FromText Provenance = "text"
	// Unseen was not seen, or the daemon no longer knows.
	Unseen Provenance = "unseen"
)

func (Provenance) choices() []string {
	return []string{string(FromGoal), string(FromField), string(FromText), string(Unseen)}
}

// CallOrigins is what the daemon knew of a call's targets, from the results that it had seen.
type CallOrigins struct {
	Targets []TargetOrigin `cbor:"1,keyasint,omitempty" json:"targets"`
	// AskedInGoal is set if the signed goal asks for this kind of action.
	AskedInGoal bool `cbor:"2,keyasint,omitempty" json:"asked_in_goal"`
}

// TargetOrigin is where one target came from.
type TargetOrigin struct {
	_ struct{} `cbor:",toarray"`
	// Resource is a folded id. It is empty for an address, account or link inside Argument, whose value is not stored.
	Resource string     `json:"resource,omitzero"`
	Argument string     `json:"argument,omitzero"`
	Origin   Provenance `json:"origin"`
}

// Of returns the origin of a resource. It is Unseen if nothing is known.
func (o *CallOrigins) Of(id string) Provenance {
	if o != nil {
		if i := slices.IndexFunc(o.Targets, func(target TargetOrigin) bool { return target.Resource == id }); i >= 0 {
			return o.Targets[i].Origin
		}
	}
	return Unseen
}

// ReadsOrigins reports whether the step asks where a call's targets came from, or what the goal asks for.
func (s *Step) ReadsOrigins() bool { return len(s.From) > 0 || s.AskedInGoal }

// admitsOrigins reports whether a call on some resources meets the step's `from` and `asked_in_goal`.
func (s *Step) admitsOrigins(origins *CallOrigins, targets []Target) bool {
	if !s.ReadsOrigins() {
		return true
	}
	if origins == nil || s.AskedInGoal && !origins.AskedInGoal {
		return false
	}
	if len(s.From) == 0 {
		return true
	}
	return all(origins.Targets, func(target TargetOrigin) bool { return s.From.Has(string(target.Origin)) }) &&
		all(targets, func(target Target) bool { return s.From.Has(string(origins.Of(target.ID))) })
}

// ReadsOrigins reports whether a step or a rule could ask for the origins of a call to a tool.
func (e *Engine) ReadsOrigins(tool string) bool {
	return e.program.Reads(factResourceOrigin) || e.recipes.readOrigins[tool]
}
