package broker

import (
	"crypto/rand"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// LeaseEvent is the type of the ledger event that holds a [Lease].
const LeaseEvent = "lease"

const leaseVersion = 1

// A Lease records that a credential was used for one call. It is no bearer of
// anything: the daemon injects the secret itself, so there is nothing to redeem.
type Lease struct {
	Version    int       `json:"version"`
	ID         string    `json:"id"`
	Credential string    `json:"credential"`
	Session    string    `json:"session"`
	Tool       string    `json:"tool"`
	Resources  rules.Set `json:"resources"`
	// Proof is the decision that let the call run, and Grant what it was charged to.
	Proof   string     `json:"proof"`
	Grant   string     `json:"grant"`
	Expires rules.Time `json:"expires"`
}

// NewLease returns the lease for a call that is paid for. It lasts no longer than its grant or its session.
func NewLease(credential string, session *rules.Session, tool, proof string, verdict rules.Verdict) (*Lease, error) {
	if !verdict.Outcome.Runs() || proof == "" {
		return nil, rules.Refusef("a credential is leased only for a recorded call that may run")
	}
	return &Lease{
		Version: leaseVersion, ID: "l-" + strings.ToLower(rand.Text()), Credential: credential, Session: session.ID, Tool: tool,
		Resources: verdict.Resources, Proof: proof, Grant: verdict.Use.Grant, Expires: min(verdict.Use.Expires, session.Expires),
	}, nil
}
