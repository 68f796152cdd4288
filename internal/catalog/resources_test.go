package catalog

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestLikelyResources(t *testing.T) {
	const text, list = `{"type":"string"}`, `{"type":"array","items":{"type":"string"}}`
	for _, c := range []struct{ tool, required, properties, want string }{
		{"read", `"path"`, `"path":T,"head":{"type":"number"}`, "file:{path}"},
		{"read_many", `"filePaths"`, `"filePaths":L`, "file:{filePaths}"},
		{"move_file", `"source","destination"`, `"source":T,"destination":T`, "file:{destination} file:{source}"},
		{"translate", `"source"`, `"source":T,"target":T`, ""},
		{"get_contents", `"owner","repo"`, `"owner":T,"repo":T,"path":T`, "repo:{owner}/{repo}"},
		{"post", `"channel_id"`, `"channel_id":T,"text":T,"teamID":{"type":"integer"}`, "chat_channel:{channel_id} chat_team:{teamID?}"},
		{"send", `"to"`, `"to":L,"cc":L,"reply_to":T`, "recipient:{cc?} recipient:{to}"},
		{"fetch", `"url"`, `"url":T`, "url:{url}"},
		{"odd", ``, `"project":{"type":"object"},"table":{"type":"string","enum":["a"]},"a.path":T,"":T,"other":true,"team":{"type":["string","null"]}`, "chat_team:{team?}"},
	} {
		schema := strings.NewReplacer(":T", ":"+text, ":L", ":"+list).Replace(`{"required":[` + c.required + `],"properties":{` + c.properties + `}}`)
		tool := DraftWithResources("Chat", Definition{Name: c.tool, InputSchema: rules.JSON(schema)})
		if got := strings.Join(tool.Resources, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.tool, got, c.want)
		}
	}
}
