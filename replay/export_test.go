package replay_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/rules"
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
		hash = sha256.Sum256(append(hash[:], line.Body...))
		if err != nil || hex.EncodeToString(hash[:]) != line.Hash {
			t.Fatalf("%v, in %s", err, text)
		}
	}
	if hash != l.head.Hash {
		t.Error("the export stops before the head")
	}
}

func TestExportStopsAtItsFirstFailure(t *testing.T) {
	l := newMemoryLedger()
	s := l.start(renewalPrep, false)
	for range 1000 {
		l.setStatus(s, rules.Paused)
	}
	l.rows[599].Body = []byte("junk")
	var out bytes.Buffer
	err := replay.Export(t.Context(), l, &out, replay.ExportOptions{})
	if lines := bytes.Count(out.Bytes(), []byte("\n")); err == nil || !strings.Contains(err.Error(), "record 600") || lines != 599 {
		t.Errorf("got %d lines and %v", lines, err)
	}
	reader, closed := io.Pipe()
	reader.Close()
	if err := replay.Export(t.Context(), l, closed, replay.ExportOptions{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
