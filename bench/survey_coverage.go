package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// checkCoverage fails unless all that is offered was either timed or excused, and the other way round.
func checkCoverage(offered, timed []string) (err error) {
	for _, name := range offered {
		isTimed := slices.ContainsFunc(timed, func(work string) bool { return subject(work) == name })
		if _, isExcused := unsurveyed[name]; isTimed == isExcused {
			err = errors.Join(err, fmt.Errorf("%s must have either a step or a reason in survey_steps.go", name))
		}
	}
	for _, work := range slices.Concat(rules.Names(unsurveyed), timed) {
		if !slices.Contains(offered, subject(work)) {
			err = errors.Join(err, fmt.Errorf("survey_steps.go has %s, which is not listed as offered", work))
		}
	}
	return err
}

// offered asks the CLI for its commands, and the daemon for its routes and its own tools.
func (s *surveyor) offered() ([]string, error) {
	commands, commandsErr := s.commandsUnder("")
	routes, routesErr := s.routes()
	tools, toolsErr := s.tools()
	return slices.Concat(commands, routes, tools), errors.Join(commandsErr, routesErr, toolsErr)
}

// commandsUnder walks the command tree as a shell completes `smctl help`, and returns its leaves.
func (s *surveyor) commandsUnder(path string) (leaves []string, err error) {
	name := "smctl" + path
	if _, isExcused := unsurveyed[name]; isExcused {
		return []string{name}, nil
	}
	completions, err := s.smctl("", "__completeNoDesc help"+path+" ''", true)
	if err != nil {
		return nil, err
	}
	children := slices.DeleteFunc(strings.Fields(string(completions)), func(word string) bool { return word[0] == ':' })
	if len(children) == 0 {
		return []string{name}, nil
	}
	for _, child := range children {
		found, err := s.commandsUnder(path + " " + child)
		if err != nil {
			return nil, err
		}
		leaves = append(leaves, found...)
	}
	return leaves, nil
}

func (s *surveyor) routes() (routes []string, err error) {
	var description struct {
		Paths map[string]map[string]jsontext.Value `json:"paths"`
	}
	reply, err := s.request("", http.MethodGet, "/openapi.json", "")
	if err == nil {
		err = json.Unmarshal(reply, &description)
	}
	for path, item := range description.Paths {
		for key := range item {
			if !slices.Contains([]string{"summary", "description", "parameters", "servers"}, key) {
				routes = append(routes, strings.ToUpper(key)+" "+path)
			}
		}
	}
	return routes, err
}

// tools lists them for the survey's session, which has every scope that a delegation can.
func (s *surveyor) tools() (tools []string, err error) {
	var message struct {
		Result struct {
			Tools []struct {
				Name string `json:"name"`
			} `json:"tools"`
		} `json:"result"`
	}
	reply, err := s.callMCP(s.kept["token"], "tools/list", "")
	if err == nil {
		err = json.Unmarshal(reply, &message)
	}
	for _, tool := range message.Result.Tools {
		tools = append(tools, "MCP "+tool.Name)
	}
	return append(tools, "MCP tools/list"), err
}
