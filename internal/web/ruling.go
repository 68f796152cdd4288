package web

import (
	"cmp"
	"fmt"
	"time"

	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

const maxReasonBytes = 2000

// barred says why the person cannot approve a branch here, or "".
func (v *Visit) barred(r *review.Review) string {
	if err := r.Objection(); err != nil {
		return err.Error()
	}
	switch err := r.Entitled(v.User); {
	case err != nil:
		return err.Error()
	case v.Main.Policy.Governance.SignedOnly:
		return fmt.Sprintf("this policy accepts only SSH signatures; run: smctl approve %s --merge", r.Branch)
	}
	return ""
}

func (v *Visit) mayReject(r *review.Review) bool {
	return r.MayReject(v.User) == nil && !v.Main.Policy.Governance.SignedOnly
}

// ruledOn returns the branch that a form names, if the person may see it. Whether they may act is for the gate to say.
func (v *Visit) ruledOn() (branch string, isRequest bool, err error) {
	branch = v.Field("branch")
	if isRequest = review.KindOf(branch) == review.KindRequest; isRequest {
		_, err = v.findRequest(branch)
	} else {
		_, err = v.findProposal(branch)
	}
	return branch, isRequest, err
}

// seen names the content that the form's page showed.
func (v *Visit) seen() review.Seen {
	return review.Seen{Head: v.Field("head"), Gained: v.Field("gained")}
}

// ruling binds an approval to the head and the access that the page showed.
func (v *Visit) ruling() (review.Ruling, error) {
	ruling := review.Ruling{Seen: v.seen(), AcceptsIndeterminate: v.Field("indeterminate") != ""}
	if ruling.Head == "" || ruling.Gained == "" {
		return ruling, rules.Invalidf("the form does not say what you were shown; reload its page")
	}
	if v.Field("less") == "" {
		return ruling, nil
	}
	if ruling.Only = v.Request.PostForm["only"]; len(ruling.Only) == 0 {
		return ruling, rules.Invalidf("no step is ticked; tick one, or reject the request")
	}
	calls, callsErr := v.number("calls")
	minutes, minutesErr := v.number("minutes")
	longest := int(time.Duration(rules.MaxSessionTTL) / time.Minute)
	ruling.Calls, ruling.TTL = calls, rules.Duration(min(minutes, longest))*rules.Duration(time.Minute)
	return ruling, cmp.Or(callsErr, minutesErr)
}

// approve also merges a request that needs nobody else, since an agent is waiting.
func (v *Visit) approve() error {
	branch, isRequest, err := v.ruledOn()
	if err != nil {
		return err
	}
	ruling, err := v.ruling()
	if err != nil {
		return err
	}
	r, err := v.app.Gate.Approve(v.ctx, branch, ruling, v.actor())
	switch {
	case err != nil:
		v.console.reviewsOf(branch).forget(branch) // in case the page was out of date
		return err
	case !isRequest:
		return v.redirect(proposalPath(branch) + "?done=approved")
	case r.Missing != "":
		return v.redirect("/?done=approved")
	}
	if _, err := v.app.Gate.Merge(v.ctx, branch, r.Seen(), v.actor(), nil); err != nil {
		return fmt.Errorf("your approval is recorded, but %w", err)
	}
	return v.redirect("/?done=granted")
}

func (v *Visit) reject() error {
	branch, isRequest, err := v.ruledOn()
	if err != nil {
		return err
	}
	reason := v.Field("reason")
	if reason == "" || len(reason) > maxReasonBytes {
		return rules.Invalidf("give a reason of at most %d bytes, so that whoever asked knows what to do instead", maxReasonBytes)
	}
	if _, err := v.app.Gate.Reject(v.ctx, branch, v.seen(), reason, v.actor()); err != nil {
		return err
	}
	if isRequest {
		return v.redirect("/?done=rejected")
	}
	return v.redirect(proposalPath(branch) + "?done=rejected")
}

func (v *Visit) merge() error {
	branch, _, err := v.ruledOn()
	if err == nil {
		_, err = v.app.Gate.Merge(v.ctx, branch, v.seen(), v.actor(), nil)
		v.console.proposed.Add(1) // the branch goes a moment after its record
	}
	if err != nil {
		return err
	}
	return v.redirect("/proposals?done=merged")
}
