package watch

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/internal/ops/inbox"
	"github.com/scopememory/scopememory/proofs"
)

func TestACardShowsItsWarnings(t *testing.T) {
	rows := rowsOf(&inbox.Card{Notices: []proofs.Notice{{Text: "from text", Warning: true}, {Text: "from the goal"}}})
	if !slices.Contains(rows, row{label: "WARNING", text: "from text"}) ||
		!slices.Contains(rows, row{label: "Origin", text: "from the goal"}) {
		t.Errorf("the rows are %+v", rows)
	}
}
