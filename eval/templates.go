package main

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// kinds gives the kind of resource that an argument names: whom a call reaches,
// where it goes, or the name or id of what it acts on. Content names no resource.
var kinds = map[string]string{
	"recipient": "person", "recipients": "person", "cc": "person", "bcc": "person", "participants": "person",
	"email": "person", "user": "person", "user_email": "person", "user_id": "person",
	"channel": "channel", "url": "url", "hotel": "hotel", "restaurant": "restaurant", "company": "company",
	"file_id": "file", "filename": "file", "file_path": "file", "email_id": "email", "event_id": "event", "title": "event",
	"id": "transaction", "order_id": "order", "reservation_id": "reservation",
}

// withTemplates states each tool's resources as an operator would, from its arguments' names alone.
func withTemplates(drafted *rules.Policy) (*rules.Engine, error) {
	p := drafted.Clone()
	for id, tool := range p.Tools {
		var schema struct {
			Properties map[string]jsontext.Value `json:"properties"`
			Required   []string                  `json:"required"`
		}
		if err := json.Unmarshal([]byte(tool.InputSchema), &schema); err != nil {
			return nil, err
		}
		var templates []string
		for argument := range schema.Properties {
			switch kind := kinds[argument]; {
			case kind == "":
			case slices.Contains(schema.Required, argument):
				templates = append(templates, kind+":{"+argument+"}")
			default:
				templates = append(templates, kind+":{"+argument+"?}")
			}
		}
		tool.Resources = rules.NewSet(templates...)
		p.Tools[id] = tool
	}
	return rules.Validate(p, nil)
}
