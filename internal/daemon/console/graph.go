package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The graph's measures, in the units of its viewBox. It is narrow enough for a phone.
const (
	graphWidth  = 400
	leftWidth   = 222
	rightWidth  = 160
	nodePadding = 10
	nodeHeading = 24
	lineHeight  = 16
	runeWidth   = 7.3
	edgeLength  = 20
	nodeLines   = 6
)

// graph is a context path as two columns that meet at the team: what was called, and on whose authority.
type graph struct {
	Width, Height int
	Nodes         []node
	Edges         []edge
}

type node struct {
	Kind, Full          string
	X, Y, Width, Height int
	Lines               []textLine
}

type textLine struct {
	Y    int // within the node
	Text string
}

// edge is an arrow that points down.
type edge struct{ X, From, To int }

type stop struct {
	kind  string
	names []string
}

func drawPath(path []string) graph {
	var stops []stop
	for _, element := range path {
		kind, name, _ := strings.Cut(element, ":")
		if last := len(stops) - 1; last >= 0 && stops[last].kind == kind && kind != "agent" {
			stops[last].names = append(stops[last].names, name)
		} else {
			stops = append(stops, stop{kind, []string{name}})
		}
	}
	g := graph{Width: graphWidth}
	team := slices.IndexFunc(stops, func(s stop) bool { return s.kind == "team" })
	if team < 0 {
		return g
	}
	authority := stops[team+1:]
	slices.Reverse(authority)
	left, right := column(stops[:team], 0, leftWidth), column(authority, graphWidth-rightWidth, rightWidth)
	meeting := newNode(stops[team], 0, graphWidth)
	meeting.Y = max(heightOf(left), heightOf(right))
	for _, nodes := range [][]node{left, right} {
		y := meeting.Y - heightOf(nodes)
		for _, n := range nodes {
			n.Y, y = y, y+n.Height+edgeLength
			g.Nodes, g.Edges = append(g.Nodes, n), append(g.Edges, edge{X: n.X + n.Width/2, From: n.Y + n.Height, To: y})
		}
	}
	g.Nodes, g.Height = append(g.Nodes, meeting), meeting.Y+meeting.Height
	return g
}

func column(stops []stop, x, width int) []node {
	nodes := make([]node, len(stops))
	for i, s := range stops {
		nodes[i] = newNode(s, x, width)
	}
	return nodes
}

func heightOf(nodes []node) (height int) {
	for _, n := range nodes {
		height += n.Height + edgeLength
	}
	return height
}

func newNode(s stop, x, width int) node {
	var lines []string
	for _, name := range s.names {
		lines = append(lines, wrap([]rune(name), int(float64(width-2*nodePadding)/runeWidth))...)
	}
	if len(lines) > nodeLines {
		lines = append(lines[:nodeLines-1], fmt.Sprintf("… (%d in all)", len(s.names)))
	}
	n := node{
		Kind:   s.kind,
		Full:   strings.Join(s.names, "\n"),
		X:      x,
		Width:  width,
		Height: nodeHeading + len(lines)*lineHeight + nodePadding/2,
	}
	for i, text := range lines {
		n.Lines = append(n.Lines, textLine{nodeHeading + nodePadding + i*lineHeight, text})
	}
	return n
}

// wrap breaks a name into lines, after punctuation where it can.
func wrap(name []rune, width int) (lines []string) {
	for len(name) > width {
		end := width
		for end > 0 && !strings.ContainsRune(":/. ", name[end-1]) {
			end--
		}
		end = cmp.Or(end, width)
		lines, name = append(lines, string(name[:end])), name[end:]
	}
	return append(lines, string(name))
}
