package main

import (
	"strings"
	"testing"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/control"
)

func TestARequestOfALaterReleaseIsNotHalfRead(t *testing.T) {
	t.Parallel()
	a := must(app.Open(t.Context(), newWorld(t, nil).dir))
	defer a.Close()
	if _, err := a.Handle(t.Context(), &control.Call{Operation: "log", Request: []byte(`{"Limit":1}`)}); err != nil {
		t.Fatal(err)
	}
	_, err := a.Handle(t.Context(), &control.Call{Operation: "log", Request: []byte(`{"Limit":1,"OnlyMine":true}`)})
	if err == nil || !strings.Contains(err.Error(), "restart it with this smctl") {
		t.Errorf("got %v", err)
	}
}
