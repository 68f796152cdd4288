package api

import (
	_ "embed"
	"net/http"

	"go.yaml.in/yaml/v3"
)

// Description is the REST interface in OpenAPI 3.0, as YAML.
//
//go:embed openapi.yaml
var Description []byte

func describeAsYAML(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(Description) // the caller has gone if this fails
}

func (s *Server) describeAsJSON(w http.ResponseWriter, r *http.Request) {
	var document any
	if err := yaml.Unmarshal(Description, &document); err != nil {
		s.Fail(w, r, err)
		return
	}
	Send(w, http.StatusOK, document)
}
