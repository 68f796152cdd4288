package api_test

import (
	"fmt"
	"testing"

	"github.com/scopememory/scopememory/internal/daemon"
	"github.com/scopememory/scopememory/internal/testkit"
	"github.com/scopememory/scopememory/internal/testkit/web"
)

func TestDaemonsOnOneServerShareKeysAndMemory(t *testing.T) {
	t.Parallel()
	w := testkit.New(t, nil)
	w.MoveToServer()
	one, two := web.Described(w.ServeAnother(daemon.Options{})), web.Described(w.ServeAnother(daemon.Options{}))
	created := w.As("reviewer").CreateKey("sales", "admin")
	key := created.Get("key")
	await := func(want int) {
		for _, d := range []*web.DescribedAPI{one, two} {
			testkit.Eventually(t, fmt.Sprint("the key gets status ", want), func() bool {
				status, _ := d.Call(key, "POST /v1/recall", `{"query":"x"}`)
				return status == want
			})
		}
	}
	await(200)
	for i, pair := range [][2]*web.DescribedAPI{{one, two}, {two, one}} {
		episode := pair[0].Gets(200, key, "POST /v1/episodes", fmt.Sprintf(`{"text":"fact%d of linear.create_issue"}`, i))
		pair[1].Gets(200, key, "POST /v1/recall", fmt.Sprintf(`{"query":"fact%d"}`, i), episode.Get("id"))
	}
	w.As("reviewer").Revoke(created.Get("id"))
	await(401)
}
