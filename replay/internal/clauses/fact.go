// Package clauses reasons about a policy's custom rules without running them.
package clauses

// Fact is an input of the rules that a change of policy adds to some calls, or takes from them.
type Fact struct {
	Predicate string
	Gained    bool
	// Values holds the first columns. An empty or missing one stands for any value.
	Values []string
}
