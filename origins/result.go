package origins

import (
	"bytes"
	"net/mail"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// Limits on what counts as a field.
const (
	maxFieldBytes = 2048
	maxFieldDepth = 32
	maxEchoBytes  = 64 << 10 // of a call's arguments
	maxKeys       = 512      // whose meaning is kept while one result is read
)

// Trust says which parts of a result the server composed, and so may hold fields.
type Trust uint8

// The levels of Trust.
const (
	// NoRecords is for a page from the open world: its author may have made it look like records.
	NoRecords Trust = iota
	// StructuredRecords takes fields only from structuredContent.
	StructuredRecords
	// AllRecords also takes them from a text block that is JSON, if there is no structuredContent.
	AllRecords
)

// TrustIn returns the trust in what a call to a tool, on some resources, returns.
func TrustIn(policy *rules.Policy, toolID string, resources rules.Set) Trust {
	tool, known := policy.Tools[toolID]
	names := func(is func(*rules.Policy, string) bool) bool {
		return slices.ContainsFunc(resources, func(id string) bool { return is(policy, id) && !policy.IsEverything(toolID, id) })
	}
	switch {
	case !known, tool.OpenWorld, names(isURL):
		return NoRecords
	case tool.Untrusted, tool.Access == rules.Read && names(isFile):
		return StructuredRecords
	}
	return AllRecords
}

// Result is what a tool returned.
type Result struct {
	// JSON is the result of tools/call, or its error.
	JSON []byte
	// Arguments are those of a read: what the result only repeats of them is no field. A write's go to [Memory.Wrote].
	Arguments []byte
	Trust     Trust
}

// ResultOf returns what a call to a tool, on some resources, returned, with the trust that policy gives it.
func ResultOf(policy *rules.Policy, toolID string, resources rules.Set, arguments, returned []byte) Result {
	result := Result{JSON: returned, Trust: TrustIn(policy, toolID, resources)}
	if policy.Tools[toolID].Access == rules.Read {
		result.Arguments = arguments
	}
	return result
}

// toolResult holds the parts of a result that a model reads.
type toolResult struct {
	Content []struct {
		Text     jsontext.Value `json:"text"`
		URI      jsontext.Value `json:"uri"`
		Resource struct {
			Text jsontext.Value `json:"text"`
		} `json:"resource"`
	} `json:"content"`
	Structured jsontext.Value `json:"structuredContent"`
	IsError    bool           `json:"isError"`
	Message    jsontext.Value `json:"message"` // of an error
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Read notes a result. Of one that is malformed it keeps nothing.
func (m *Memory) Read(result Result) {
	var parts toolResult
	if json.Unmarshal(result.JSON, &parts, lenient) != nil {
		return
	}
	reader := recordReader{memory: m, arguments: result.Arguments}
	takesFields := result.Trust != NoRecords && !parts.IsError && !m.lostWrites && len(result.Arguments) <= maxEchoBytes
	isStructured := parts.Structured.Kind() == '{' || parts.Structured.Kind() == '['
	if isStructured {
		reader.read(parts.Structured, takesFields)
	}
	var text []byte
	for _, block := range parts.Content {
		text = unquote(text[:0], block.Text)
		if isRecords(text) {
			reader.read(text, takesFields && result.Trust == AllRecords && !isStructured)
		} else {
			m.ReadText(text)
		}
		m.ReadText(unquote(text[:0], block.Resource.Text))
		m.ReadText(unquote(text[:0], block.URI))
	}
	m.ReadText(unquote(text[:0], parts.Message))
}

// unquote appends the text of a JSON string, and nothing for any other value.
func unquote(into []byte, value jsontext.Value) []byte {
	if value.Kind() != '"' {
		return into
	}
	into, _ = jsontext.AppendUnquote(into, value) // it only objects to invalid UTF-8, which it replaces
	return into
}

// isRecords reports whether a text is one JSON object or list, and nothing else.
func isRecords(text jsontext.Value) bool {
	return (text.Kind() == '{' || text.Kind() == '[') && text.IsValid(lenient)
}

// recordReader notes the words and the fields of one result.
type recordReader struct {
	memory    *Memory
	arguments []byte
	echoed    digestSet // the words of the arguments
	meanings  map[string]keyMeaning
	// These are reused from value to value.
	text, name []byte
}

// container is an open object or list, with the meaning of the key that its next value has.
type container struct {
	isObject, wantsKey bool
	allText            bool
	meaning            keyMeaning
}

// read goes once through JSON that is known to be valid, so it need only tell the tokens apart.
func (r *recordReader) read(records []byte, takesFields bool) {
	if r.meanings == nil {
		r.meanings = map[string]keyMeaning{}
		r.memory.addArguments(&r.echoed, ReadArguments(r.arguments)) // maxEchoBytes of them fit
	}
	open := []container{{allText: !takesFields, meaning: keyMeaning{class: identifier}}}
	for i := 0; i < len(records); {
		top := &open[len(open)-1]
		end := i + 1
		switch b := records[i]; {
		case b == '{' || b == '[':
			allText := top.allText || top.meaning.coversObjects || len(open) > maxFieldDepth
			open = append(open, container{isObject: b == '{', wantsKey: b == '{', allText: allText, meaning: top.meaning})
		case b == '}' || b == ']':
			open = open[:len(open)-1]
		case b == ',':
			top.wantsKey = top.isObject
		case b == '"':
			var text []byte
			text, end = r.stringAt(records, i)
			if top.wantsKey {
				top.meaning, top.wantsKey = r.readKey(text), false
			} else {
				r.readValue(top, text)
			}
		case b == '-' || b >= '0' && b <= '9':
			end = i + bytes.IndexAny(records[i:], ",]} \t\r\n")
			r.readValue(top, records[i:end])
		}
		i = end
	}
}

// stringAt returns the text of the string that starts at a position, and the position after it.
func (r *recordReader) stringAt(records []byte, start int) (text []byte, end int) {
	end = start + 1 + bytes.IndexByte(records[start+1:], '"')
	if bytes.IndexByte(records[start:end], '\\') < 0 {
		return records[start+1 : end], end + 1
	}
	for end = start + 1; records[end] != '"'; end++ {
		if records[end] == '\\' {
			end++
		}
	}
	r.text = unquote(r.text[:0], records[start:end+1])
	return r.text, end + 1
}

func (r *recordReader) readKey(key []byte) keyMeaning {
	meaning, known := r.meanings[string(key)]
	if known {
		return meaning
	}
	r.memory.ReadText(key)
	meaning = meaningOf(string(key))
	if len(r.meanings) < maxKeys {
		r.meanings[string(key)] = meaning
	}
	return meaning
}

func (r *recordReader) readValue(in *container, value []byte) {
	r.memory.ReadText(value)
	class := in.meaning.class
	if in.allText || class == freeText || class == quantity || len(value) > maxFieldBytes {
		return
	}
	if class == identifier && bytes.IndexByte(value, '@') >= 0 && bytes.ContainsAny(value, "<,") {
		mailboxes, _ := mail.ParseAddressList(string(value)) // of "Name <address>", only the address is the server's word
		for _, mailbox := range mailboxes {
			r.addField(class, []byte(mailbox.Address))
		}
		return
	}
	r.addField(class, value)
}

func (r *recordReader) addField(class fieldClass, value []byte) {
	r.name = appendCanonical(r.name[:0], value)
	for _, own := range []*digestSet{&r.memory.written, &r.echoed} {
		if r.memory.holdsWords(own, r.name) || r.memory.holdsWords(own, value) {
			return
		}
	}
	r.memory.addField(class, r.name)
}

// ReadJSONAsText notes a JSON object or list that holds no fields, such as recalled memory.
func (m *Memory) ReadJSONAsText(value []byte) {
	if isRecords(value) {
		reader := recordReader{memory: m}
		reader.read(value, false)
	}
}
