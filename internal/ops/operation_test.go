package ops_test

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/ops"
	"github.com/scopememory/scopememory/internal/testkit"
)

func TestARequestOfALaterReleaseIsNotHalfRead(t *testing.T) {
	t.Parallel()
	a := testkit.Must(testkit.Open(t.Context(), testkit.New(t, nil).Dir))
	defer a.Close()
	if _, err := a.Table.Run(t.Context(), "log", &ops.Caller{Operator: true}, []byte(`{"Limit":1}`)); err != nil {
		t.Fatal(err)
	}
	_, err := a.Table.Run(t.Context(), "log", &ops.Caller{Operator: true}, []byte(`{"Limit":1,"OnlyMine":true}`))
	if err == nil || !strings.Contains(err.Error(), "restart it with this smctl") {
		t.Errorf("got %v", err)
	}
}
