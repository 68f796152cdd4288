package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestEachArgumentOfAToolThatSendsIsATargetOrContentOrNoted(t *testing.T) {
	const recipient, noted, neither = "recipient", "noted", ""
	described := func(text string) string { return `{"type":"string","description":"` + text + `"}` }
	check := func(tool, name, schema, want string) {
		t.Helper()
		entry := &rules.Tool{Access: rules.Write, InputSchema: schemaOf(object("", `"subject":TEXT,"`+name+`":`+schema))}
		draft, got := draftResources("m", tool, entry, nil), neither
		if slices.ContainsFunc(draft.templates, func(text string) bool { return strings.HasPrefix(text, "recipient:{"+name) }) {
			got += recipient
		}
		if strings.Contains(strings.Join(draft.notes, " "), "no template reads") {
			got += noted
		}
		if got != want {
			t.Errorf("%s, %s %s: got %v, %q", tool, name, schema, draft.templates, draft.notes)
		}
	}
	for name := range strings.FieldsSeq(
		"to_addrs bccAddrs blind_copy carbon_copies rcpt rcpt_to mailto forward_to fwd_to deliver_to reply_to replyTo destination dest",
	) {
		for _, schema := range []string{"TEXT", "LIST", "NULLABLE", described("Email addresses")} {
			check("send_email", name, schema, recipient)
		}
	}
	check("send_email", "others", described("Comma-separated list of recipients"), recipient)
	check("send_email", "others", `{"type":"array","items":{"type":"string","format":"email"}}`, recipient)
	check("create_rule", "escalation", described("Email addresses to alert"), recipient)
	check("send_email", "others", "LIST", noted)
	check("send_email", "greeting", described("The recipient's first name"), noted)
	check("send_email", "sender", described("Email address of the sender"), noted)
	check("send_email", "body", described("The text for each email address"), neither)
	check("send_email", "in_reply_to", "TEXT", neither) // a target of another kind
	check("send_message", "reply_to", "TEXT", neither)
	check("move_email", "destination", "TEXT", neither)
}
