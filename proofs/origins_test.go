package proofs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestNoticesPutWarningsFirstAndStayShort(t *testing.T) {
	request := &rules.Request{}
	for i := range 30 {
		request.Targets = append(request.Targets, rules.TargetOrigin{Resource: fmt.Sprint("file:/", i), Origin: rules.FromGoal})
	}
	request.Targets = append(request.Targets, rules.TargetOrigin{Argument: "body", Origin: rules.FromText})
	grant := rules.Grant{Tool: "mail.send", Waives: rules.Set{"limit:daily-mail", "private-reads:1"}}
	notices := RequestNotices(request, []rules.Grant{grant, grant})
	for i, want := range []string{"has read something private", "past the limit daily-mail", `"body" appears only in free text`} {
		if !notices[i].Warning || !strings.Contains(notices[i].Text, want) {
			t.Errorf("notice %d is %+v, want a warning with %q", i, notices[i], want)
		}
	}
	if last := notices[len(notices)-1]; len(notices) != 2+maxOriginNotices+1 || last.Warning ||
		!strings.Contains(last.Text, "19 more targets") {
		t.Errorf("there are %d notices, and the last is %+v", len(notices), last)
	}
}
