package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// ExportFormat is the version of the lines that [Export] writes.
const ExportFormat = 1

// ExportOptions select the records to export. The zero value selects all.
type ExportOptions struct {
	// After is the position of the last record to leave out.
	After        uint64
	Since, Until rules.Time
	// Bodies adds each record's stored bytes, from which the hash chain can be worked out.
	Bodies   bool
	Progress func(done, total int) `json:"-"`
}

type exportedRecord struct {
	Format int    `json:"format"`
	Kind   string `json:"kind"`
	Proof  string `json:"proof,omitzero"`
	*proofs.Record
	Hash string `json:"hash"`
	Body []byte `json:"body,omitzero"`
}

// Export writes the ledger as JSON Lines, oldest first. Each write holds whole lines.
func Export(ctx context.Context, ledger Ledger, out io.Writer, options ExportOptions) error {
	period := Filter{Since: options.Since, Until: options.Until}
	head, err := ledger.Head(ctx)
	if err = cmp.Or(period.check(), err); err != nil || options.After >= head.Seq {
		return err
	}
	var lines bytes.Buffer
	encoder := jsontext.NewEncoder(&lines, jsontext.AllowInvalidUTF8(true))
	err = ledger.Rows(ctx, options.After+1, head.Seq, func(row *proofs.Row) error {
		if options.Progress != nil && row.Seq%progressEvery == 0 {
			options.Progress(int(row.Seq), int(head.Seq))
		}
		record, err := proofs.Decode(row.Body)
		if err == nil && period.spans(record.At) {
			err = json.MarshalEncode(encoder, exported(row, record, options.Bodies))
		}
		if err != nil {
			return fmt.Errorf("cannot export record %d: %w; run `smctl verify`", row.Seq, err)
		}
		if lines.Len() >= batchBytes {
			_, err = lines.WriteTo(out)
		}
		return err
	})
	_, lastWrite := lines.WriteTo(out)
	return cmp.Or(err, lastWrite)
}

func exported(row *proofs.Row, record *proofs.Record, withBody bool) *exportedRecord {
	line := &exportedRecord{Format: ExportFormat, Kind: record.Kind(), Record: record, Hash: hex.EncodeToString(row.Hash[:])}
	if record.Decision != nil {
		line.Proof = record.ID()
	}
	if record.Request != nil {
		record.Request.Status = rules.RequestOpen
	}
	if withBody {
		line.Body = row.Body
	}
	return line
}
