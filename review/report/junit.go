package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

// junitRows bounds each list in a case's output.
const junitRows = 100

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite struct {
		junitCounts
		Cases []junitCase `xml:"testcase"`
	} `xml:"testsuite"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
}

// JUnit writes a check as JUnit XML: one case for each policy test, and one for
// each other part. A part that had nothing to check is skipped, not passed.
func JUnit(out io.Writer, c *Check) error {
	var document junitSuites
	document.Name, document.Suite.Cases = "smctl check "+Line(c.Branch), c.junitCases()
	for _, junit := range document.Suite.Cases {
		document.Tests++
		if junit.Failure != nil {
			document.Failures++
		} else if junit.Skipped != nil {
			document.Skipped++
		}
	}
	document.Suite.junitCounts = document.junitCounts
	encoded, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, encoded)
	}
	return err
}

func (c *Check) junitCases() []junitCase {
	sections := c.Sections()
	validation, tests, access, history := sections[0], sections[1], sections[2], sections[3]
	invalid := ""
	if len(c.Problems) > 0 {
		invalid = validation.Summary
	}
	replayFailure := cmp.Or(c.shiftFailure(FailOnGained), c.shiftFailure(FailOnLost), c.evidenceFailure())
	cases := []junitCase{
		sectionCase(validation, invalid, false),
		sectionCase(access, c.wideningFailure(), c.Diff == nil),
		sectionCase(history, replayFailure, c.Replay == nil || c.evidenceGap() != ""),
	}
	if c.Shadow != nil {
		cases = append(cases, sectionCase(ShadowSection(c.Shadow), "", c.Shadow.Calls == 0))
	}
	if c.Tests == nil || len(c.Tests.Results) == 0 {
		return append(cases, sectionCase(tests, "", true))
	}
	for _, result := range c.Tests.Results {
		junit := junitCase{Class: "tests", Name: Line(result.Name)}
		if result.Failure != "" {
			junit.Failure = &junitMessage{fmt.Sprintf("step %d: %s", result.Step+1, Line(result.Failure))}
		}
		cases = append(cases, junit)
	}
	return cases
}

func sectionCase(section Section, failure string, skipped bool) junitCase {
	var output strings.Builder
	Text{Out: &output, Rows: junitRows}.Section(section)
	junit := junitCase{Class: "check", Name: strings.ToLower(section.Title), Output: output.String()}
	if failure != "" {
		junit.Failure = &junitMessage{failure}
	} else if skipped {
		junit.Skipped = &junitMessage{section.Summary}
	}
	return junit
}
