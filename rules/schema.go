package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

func compileSchema(document any) (*jsonschema.Schema, error) {
	const location = "scopememory://tool/input_schema" // under a URN, any relative $ref would mean the schema itself
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no $ref may reach a file or the network
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// explainSchema words an error of compileSchema.
func explainSchema(err error) string {
	if broken, is := errors.AsType[*jsonschema.SchemaValidationError](err); is {
		if invalid, is := errors.AsType[*jsonschema.ValidationError](broken.Err); is {
			invalid = innermost(invalid)
			return fmt.Sprintf(
				"input_schema is not JSON Schema at /%s: %s",
				strings.Join(invalid.InstanceLocation, "/"),
				invalid.ErrorKind.LocalizedString(english),
			)
		}
	}
	return "input_schema is not usable (a $ref or $schema may only point inside it, or to a standard draft): " + strings.Join(
		strings.Fields(err.Error()),
		" ",
	)
}

// innermost follows an error's causes to the first place that is wrong.
func innermost(invalid *jsonschema.ValidationError) *jsonschema.ValidationError {
	for len(invalid.Causes) > 0 {
		invalid = slices.MinFunc(invalid.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.InstanceLocation, b.InstanceLocation)
		})
	}
	return invalid
}

var english = message.NewPrinter(language.English)

func (t *compiledTool) checkSchema(arguments jsonObject) *Fault {
	if t.schema == nil {
		return nil
	}
	schema, err := t.schema()
	if err == nil {
		err = schema.Validate(arguments)
		if err == nil {
			return nil
		}
	}
	var invalid *jsonschema.ValidationError
	if !errors.As(err, &invalid) {
		return &Fault{Field: wholeArguments, Fix: "the tool's reviewed schema is unusable; tell the policy's reviewers", Schema: true}
	}
	invalid = innermost(invalid)
	path, fix := slices.Clone(invalid.InstanceLocation), invalid.ErrorKind.LocalizedString(english)
	switch problem := invalid.ErrorKind.(type) {
	case *kind.Required:
		path, fix = append(path, problem.Missing[0]), "it is required; add it"
	case *kind.AdditionalProperties:
		path, fix = append(path, slices.Min(problem.Properties)), "the tool has no such argument; remove it"
	}
	return &Fault{Field: fieldAt(path), Fix: fix, Schema: true}
}

// missingArgument returns the first part of a dotted path that a schema rules
// out, and the names that it has instead. A schema that lists no properties rules out nothing.
func missingArgument(schema *jsonschema.Schema, path string) (missing string, others []string) {
	level := []*jsonschema.Schema{schema}
	for name := range strings.SplitSeq(path, ".") {
		var next []*jsonschema.Schema
		listed := false
		others = nil
		for i := 0; i < len(level); i++ {
			s := level[i]
			listed = listed || s.Properties != nil
			others = append(others, Names(s.Properties)...)
			if property := s.Properties[name]; property != nil {
				next = append(next, property)
			}
			items, _ := s.Items.(*jsonschema.Schema)
			tuple, _ := s.Items.([]*jsonschema.Schema)
			inners := []*jsonschema.Schema{s.Ref, s.Items2020, items, s.Then, s.Else}
			inners = slices.AppendSeq(inners, maps.Values(s.DependentSchemas))
			for _, inner := range slices.Concat(inners, tuple, s.PrefixItems, s.AllOf, s.AnyOf, s.OneOf) {
				if inner != nil && !slices.Contains(level, inner) {
					level = append(level, inner)
				}
			}
		}
		if len(next) == 0 && listed {
			return name, NewSet(others...)
		}
		level = next
	}
	return "", nil
}
