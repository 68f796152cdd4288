package githubtest

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-json-experiment/json"
)

// description is a part of GitHub's own OpenAPI description, from the npm
// package @octokit/openapi, under the licence beside it.
//
//go:embed openapi/api.json
var description []byte

var contract = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(description) })

// object is a JSON object in a reply.
type object = map[string]any

// checkRequest validates a request against its operation, and refuses the
// query parameters and fields that GitHub would silently ignore.
func checkRequest(route *routers.Route, r *http.Request, body []byte) (*openapi3filter.RequestValidationInput, error) {
	input := &openapi3filter.RequestValidationInput{Request: r, Route: route, PathParams: map[string]string{}}
	for _, segment := range strings.Split(route.Path, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			input.PathParams[name] = r.PathValue(name)
		}
	}
	for name := range r.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			return nil, fmt.Errorf("no query parameter is named %s", name)
		}
	}
	if takes := route.Operation.RequestBody; takes != nil && len(body) > 0 {
		var fields object
		if err := json.Unmarshal(body, &fields); err != nil {
			return nil, err
		}
		for name := range fields {
			if takes.Value.Content.Get("application/json").Schema.Value.Properties[name] == nil {
				return nil, fmt.Errorf("no field is named %s", name)
			}
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return input, openapi3filter.ValidateRequest(r.Context(), input)
}

// encodeReply completes a reply with what its schema requires, and validates it.
func encodeReply(input *openapi3filter.RequestValidationInput, status int, reply any) ([]byte, error) {
	described := input.Route.Operation.Responses.Status(status)
	if described == nil {
		return nil, fmt.Errorf("the operation never answers %d", status)
	}
	if content := described.Value.Content.Get("application/json"); content != nil {
		var err error
		if reply, err = complete(content.Schema.Value, reply); err != nil {
			return nil, err
		}
	}
	body, err := json.Marshal(reply, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	return body, openapi3filter.ValidateResponse(input.Request.Context(), (&openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: status, Header: http.Header{"Content-Type": {"application/json"}},
	}).SetBodyBytes(body))
}

// complete fills in the required fields that a value leaves out, and refuses those that the schema lacks.
func complete(schema *openapi3.Schema, value any) (_ any, err error) {
	if len(schema.OneOf) > 0 {
		schema = schema.OneOf[0].Value
	}
	if value == nil {
		value = blank(schema)
	}
	switch given := value.(type) {
	case []object:
		list := make([]any, len(given))
		for i := 0; i < len(given) && err == nil; i++ {
			list[i], err = complete(schema.Items.Value, given[i])
		}
		return list, err
	case object:
		filled := object{}
		for _, name := range schema.Required {
			filled[name] = nil
		}
		maps.Copy(filled, given)
		for name, field := range filled {
			if schema.Properties[name] == nil {
				return nil, fmt.Errorf("the reply has no field named %s", name)
			}
			if filled[name], err = complete(schema.Properties[name].Value, field); err != nil {
				return nil, err
			}
		}
		return filled, nil
	}
	return value, nil
}

func blank(schema *openapi3.Schema) any {
	switch {
	case schema.Nullable:
		return nil
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case schema.Format == "date-time":
		return "2020-01-01T00:00:00Z"
	case schema.Type.Is("string"):
		return ""
	case schema.Type.Is("boolean"):
		return false
	case schema.Type.Is("integer"):
		return 0
	case schema.Type.Is("array"):
		return []any{}
	}
	return object{}
}
