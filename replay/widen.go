package replay

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

func (r *DiffReport) checkWidening(rules.Time) {
	r.Widens = WidensNo
	for _, f := range r.differ.findings {
		if len(f.leads) > 0 {
			r.Widens, r.Doubts = WidensInconclusive, append(r.Doubts, f.Text)
		}
	}
}

// Gained returns a digest of the access that the change gains.
func (r *DiffReport) Gained() string {
	sum := sha256.New()
	for _, f := range r.differ.findings {
		fmt.Fprintln(sum, f.Text, f.Diff)
		for _, l := range f.leads {
			for _, pattern := range l.patterns {
				for _, entry := range rules.Names(r.differ.is.Resources) {
					if strings.EqualFold(pattern, entry) || rules.MatchGlob(pattern, entry) {
						fmt.Fprintln(sum, entry, r.differ.is.Resources[entry])
					}
				}
			}
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
