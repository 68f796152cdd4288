package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/client"
)

func fromBody[In any](r *http.Request) (in In, err error) {
	err = decode(r, &in)
	return in, err
}

// fromQuery reads the parameters as strictly as a body: a misspelt filter must not widen the answer.
func fromQuery[In any](r *http.Request) (in In, err error) {
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return in, badRequest("the parameters are malformed (%.200v); percent-encode their values", err)
	}
	fields := map[string]string{}
	for name, values := range parameters {
		if len(values) > 1 {
			return in, badRequest("parameter %.80q is repeated; give it once", name)
		}
		if values[0] != "" {
			fields[name] = values[0]
		}
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return in, badRequest("a parameter is not valid UTF-8 text")
	}
	err = decodeText(text, &in, json.StringifyNumbers(true))
	return in, err
}

// decode reads a body strictly. An empty one is an empty object.
func decode(r *http.Request, body any, options ...json.Options) error {
	text, err := readBody(r)
	if err != nil {
		return err
	}
	return decodeText(text, body, options...)
}

func readBody(r *http.Request) ([]byte, error) {
	text, err := io.ReadAll(r.Body)
	var tooLarge *http.MaxBytesError
	var refused *client.Error
	if err != nil && !errors.As(err, &tooLarge) && !errors.As(err, &refused) {
		return nil, badRequest("the body did not arrive whole: %v", err)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}")
	}
	return text, err
}

func decodeText(text []byte, body any, options ...json.Options) error {
	err := json.Unmarshal(text, body, append(options, json.RejectUnknownMembers(true))...)
	var semantic *json.SemanticError
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, json.ErrUnknownName) && errors.As(err, &semantic):
		return badRequest("unknown field %.80q; check its spelling and letter case", semantic.JSONPointer.LastToken())
	case errors.As(err, &semantic) && semantic.JSONPointer == "":
		return badRequest("the body must be a JSON object")
	case errors.As(err, &semantic) && semantic.Err != nil:
		return badRequest("field %.80q: %.300v", semantic.JSONPointer.LastToken(), semantic.Err)
	case errors.As(err, &semantic):
		return badRequest("field %.80q has the wrong type; it cannot be a %s",
			semantic.JSONPointer.LastToken(), kindName(semantic.JSONKind))
	case errors.As(err, &syntax):
		return badRequest("the body is not valid JSON at byte %d (%.80q): %v", syntax.ByteOffset, syntax.JSONPointer, syntax.Err)
	case err != nil:
		return badRequest("the body is not valid JSON: %.300v", err)
	}
	return nil
}

func kindName(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "JSON object"
	case '[':
		return "list"
	}
	return kind.String()
}

// repeatedName returns a name that a well-formed object has twice, or "".
func repeatedName(object []byte) string {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
	var seen []string
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; err = decoder.SkipValue() {
		token, _ := decoder.ReadToken()
		if slices.Contains(seen, token.String()) {
			return token.String()
		}
		seen = append(seen, token.String())
	}
	return ""
}
