package grants

import "github.com/scopememory/scopememory/rules"

// Message is the summary and, if no request could be opened for a call that needs one, the reason.
func (r *Result) Message() string {
	if r.RequestError != nil {
		return r.Summary() + " Nobody was asked: " + r.RequestError.Error() + "."
	}
	return r.Summary()
}

// WaitsOnRequest reports whether the call needs a person, who has been asked and has not answered.
func (r *Result) WaitsOnRequest() bool {
	return r.Outcome == rules.Escalate && r.Request != nil && r.Request.Status == rules.RequestOpen
}
