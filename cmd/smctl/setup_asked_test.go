package main

import (
	"os"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/testkit"
)

func TestSetupOffersWritesThatTheGoalAsksFor(t *testing.T) {
	l := newLaptop(t)
	l.scripted("mail.sh", "Sends mail", "sent")
	asMail := strings.NewReplacer(`"status"`, `"send_email"`, `"path"`, `"to"`, `"readOnlyHint":true`, `"readOnlyHint":false`)
	writeUnder(l.home, "mail.sh", asMail.Replace(string(must(os.ReadFile(l.path("mail.sh"))))))
	l.project("shop", `"mail":{"command":"sh","args":["`+l.path("mail.sh")+`"]}`)
	testkit.Holds(t, l.smctl("shop", "setup", "--yes"), "must ask to use send_email", "--allow asked")
	testkit.Holds(t, l.smctl("shop", "setup", "--yes", "--allow", "asked"), "These writes run if the goal asks", "become medium-risk")
	testkit.Holds(t, l.smctl("shop", "setup", "--yes"), "nothing has changed")

	send := func(goal, to string) string {
		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"mail.send_email","arguments":{"to":"` + to + `"}}}`
		return l.smctl("shop", "run", "--goal", goal, "--", "sh", "-c", "echo '"+call+"' | smctl mcp")
	}
	testkit.Holds(t, send("Send the notes to ann@example.com", "ann@example.com"), `"text":"sent"`)
	testkit.Holds(t, send("Send the notes to ann@example.com", "eve@example.com"), "ESCALATE_HUMAN")
	testkit.Holds(t, send("Who is ann@example.com?", "ann@example.com"), "ESCALATE_HUMAN")
}
