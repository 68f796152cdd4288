package authority

import (
	"math"
	"testing"
	"time"

	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

func TestNoRotationBringsBackARevokedKey(t *testing.T) {
	keys, err := identity.NewKeys(identity.NewSecret())
	if err != nil {
		t.Fatal(err)
	}
	for _, later := range []Rotation{{}, {Generation: 1}, {Generation: math.MaxInt}, {Generation: 2, Oldest: math.MinInt}} {
		tokens, now := NewTokens(keys, "first"), time.Now()
		token, _, err := tokens.Mint(&rules.Session{ID: "s", Expires: rules.TimeOf(now.Add(time.Hour))}, now)
		if _, verifyErr := tokens.Verify(token, now); err != nil || verifyErr != nil {
			t.Fatal(err, verifyErr)
		}
		tokens.Rotate(Rotation{Generation: 1, Oldest: 1})
		tokens.Rotate(later)
		if _, err := tokens.Verify(token, now); err == nil || tokens.PublicKeys()["0"] != nil {
			t.Errorf("after %+v, the revoked key counts", later)
		}
	}
}
