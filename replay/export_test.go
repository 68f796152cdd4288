package replay_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/replay"
)

func TestExportHoldsTheWholeHashChain(t *testing.T) {
	l := newMemoryLedger()
	s := l.start(renewalPrep, false)
	for range 300 { // enough for several writes
		l.call(s, searchSlack, accountArguments)
	}
	l.checkpoint()
	var out bytes.Buffer
	if err := replay.Export(t.Context(), l, &out, replay.ExportOptions{Bodies: true}); err != nil {
		t.Fatal(err)
	}
	var hash [sha256.Size]byte
	for text := range bytes.Lines(out.Bytes()) {
		var line struct {
			Hash string `json:"hash"`
			Body []byte `json:"body"`
		}
		err := json.Unmarshal(text, &line)
		if hash = sha256.Sum256(append(hash[:], line.Body...)); err != nil || hex.EncodeToString(hash[:]) != line.Hash {
			t.Fatalf("%v, in %s", err, text)
		}
	}
	if hash != l.head.Hash {
		t.Error("the export stops before the head")
	}
}
