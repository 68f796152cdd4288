package mcpwire

// Elicitation is the kinds of question that a client can put to its user.
type Elicitation struct{ Form, URL bool }

// ElicitationOf reads a client's capabilities. One that names no kind takes forms.
func ElicitationOf(capabilities Object) Elicitation {
	if capabilities.Get("elicitation") == nil {
		return Elicitation{}
	}
	kinds := capabilities.Object("elicitation")
	url := kinds.Get("url") != nil
	return Elicitation{Form: kinds.Get("form") != nil || !url, URL: url}
}

// Takes reports whether a question of the mode can be asked. No mode means a form.
func (e Elicitation) Takes(mode string) bool {
	return e.URL && mode == "url" || e.Form && (mode == "" || mode == "form")
}

// JSON returns the capability, or nil for none.
func (e Elicitation) JSON() Value {
	switch {
	case e.Form && e.URL:
		return Value(`{"form":{},"url":{}}`)
	case e.Form:
		return Value(`{"form":{}}`)
	case e.URL:
		return Value(`{"url":{}}`)
	}
	return nil
}
