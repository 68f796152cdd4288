package grants

// Message is the summary and, if no request could be opened for a call that needs one, the reason.
func (r *Result) Message() string {
	if r.RequestError != nil {
		return r.Summary() + " Nobody was asked: " + r.RequestError.Error() + "."
	}
	return r.Summary()
}
