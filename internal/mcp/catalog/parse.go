package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// Page is a result of tools/list. With a NextCursor, the server has more tools than these.
type Page struct {
	Tools      []Definition `json:"tools"`
	NextCursor string       `json:"nextCursor"`
}

const pageForm = `it must be the result of tools/list, {"tools": [{"name": …}]}, and nothing else`

// Parse reads a tools/list result: alone, inside its JSON-RPC reply, or only its list.
// Keys may be spelt as SDKs dump them, such as input_schema.
func Parse(name string, data []byte) (Page, error) {
	text, err := io.ReadAll(rules.DecodeText(bytes.NewReader(data)))
	if err != nil {
		return Page{}, fmt.Errorf("%s: %w", name, err)
	}
	var reply struct {
		Page
		Result  *Page          `json:"result"`
		Servers jsontext.Value `json:"mcpServers"`
	}
	var target any = &reply
	if jsontext.Value(text).Kind() == '[' {
		target = &reply.Tools
	}
	err = json.Unmarshal(text, target, json.MatchCaseInsensitiveNames(true))
	page := *cmp.Or(reply.Result, &reply.Page)
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return Page{}, fmt.Errorf("%s is empty; %s", name, pageForm)
	case err != nil:
		return Page{}, fmt.Errorf("%s:%d: %s; %s", name, wording.JSONLine(text, err), wording.JSONFault(err), pageForm)
	case len(page.Tools) == 0 && reply.Servers != nil:
		return Page{}, fmt.Errorf("%s lists servers, not tools; `smctl tools sync --upstreams` asks them for theirs", name)
	case len(page.Tools) == 0:
		return Page{}, fmt.Errorf("%s lists no tools; %s", name, pageForm)
	}
	seen := map[string]bool{}
	for i, definition := range page.Tools {
		if definition.Name == "" || seen[definition.Name] {
			return Page{}, fmt.Errorf("%s: tool %d has an empty or repeated name, %q; give each its own", name, i+1, definition.Name)
		}
		seen[definition.Name] = true
	}
	return page, nil
}
