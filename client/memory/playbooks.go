package memory

import "github.com/scopememory/scopememory/rules"

// Playbook is a briefing for one context. Its stamp is that of its last rebuild.
type Playbook struct {
	Stamp
	Context
	Version int `json:"version"`
	// Content is Markdown. An edit of it lasts until the next rebuild; Notes outlast that.
	Content  string  `json:"content"`
	Notes    string  `json:"notes,omitzero"`
	EditedBy *Author `json:"edited_by,omitzero"`
	// Calls and NeedsPerson are ids of tools.
	Calls       rules.Set `json:"calls"`
	NeedsPerson rules.Set `json:"needs_person"`
	Recipes     rules.Set `json:"recipes"`
	Episodes    []string  `json:"episodes"`
}

// PlaybookView is a playbook as it is read.
type PlaybookView struct {
	Notice string `json:"notice"`
	Playbook
	// Stale is set once an episode of its context has been added or withdrawn.
	Stale bool `json:"stale"`
}

// PlaybookEdit replaces the parts that are set. Text is another name for Content.
type PlaybookEdit struct {
	Content *string `json:"content,omitzero"`
	Text    *string `json:"text,omitzero"`
	Notes   *string `json:"notes,omitzero"`
}
