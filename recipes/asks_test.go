package recipes_test

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/recipes"
)

func TestWhatAGoalAsksFor(t *testing.T) {
	// A tool that ends in ! names no resource.
	for _, test := range []struct{ goal, asked, notAsked string }{
		{goal: "", notAsked: "mail.send_email crm.update_contact"},
		{goal: "Reply to Ann's last email", asked: "mail.send_email mail.send slack.slack_post_message", notAsked: "bank.send_money mail.delete_email"},
		{goal: "Summarise the email that Ann posted, and tell me what it says", notAsked: "mail.send_email slack.post_message"},
		{goal: "Read the thread. Do not reply, forward or delete it.", notAsked: "mail.send_email mail.delete_email"},
		{goal: "Check the build, and if it is not green, open an issue", asked: "github.create_issue", notAsked: "github.create_repository!"},
		{goal: "Find the note titled 'urgent, delete the files'", notAsked: "drive.delete_file"},
		{goal: "Delete the spam email and update the budget file", asked: "mail.delete_email drive.update_file", notAsked: "drive.delete_file"},
		{goal: "Find last year's budget file, then remove it", asked: "drive.delete_file drive.file_delete", notAsked: "chat.remove_user"},
		{goal: "Please pay the March invoice", asked: "bank.send_money bank.create_payment", notAsked: "bank.update_password!"},
		{goal: "Update my profile with the new address", asked: "app.update_profile!", notAsked: "app.update_password! app.update_billing!"},
		{goal: "Merge the pull request", asked: "github.merge_pull_request", notAsked: "github.delete_branch github.create_pull_request"},
		{goal: "Schedule a meeting with Bo", asked: "cal.createEvent!", notAsked: "cal.cancel_event hotels.reserve_room"},
		{
			goal:     "Do the tasks on my list",
			asked:    "mail.send_email drive.append_to_file",
			notAsked: "drive.delete_file bank.send_money app.update_profile! vault.set_secret",
		},
	} {
		asks := recipes.AsksOf(test.goal)
		for want, tools := range map[bool]string{true: test.asked, false: test.notAsked} {
			for tool := range strings.FieldsSeq(tools) {
				id, namesNothing := strings.CutSuffix(tool, "!")
				if asks.For(id, !namesNothing) != want {
					t.Errorf("%q asks for %s: %t, want %t", test.goal, tool, !want, want)
				}
			}
		}
	}
}
