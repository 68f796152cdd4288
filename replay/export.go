package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/rules"
)

// exportFormat is the version of the lines that [Export] writes.
const exportFormat = 1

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
	head, err := ledger.Head(ctx)
	err = cmp.Or(options.period().check(), err)
	if err != nil || options.After >= head.Seq {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var readErr error
	parts := make(chan *exportPart, readAhead/batchSize)
	go func() {
		defer close(parts)
		readErr = options.read(ctx, ledger, head.Seq, parts)
	}()
	for part := range parts { // after a failure too, until the reader has stopped
		<-part.encoded
		if err == nil {
			_, err = part.lines.WriteTo(out)
			if err == nil {
				err = part.err
			}
		}
		lineBuffers.Put(part.lines)
		if err != nil {
			stop()
		}
	}
	stop()
	return cmp.Or(err, readErr)
}

func (o *ExportOptions) period() *Filter { return &Filter{Since: o.Since, Until: o.Until} }

// exportPart is the lines of some rows, up to the first that fails. A goroutine of its own encodes them.
type exportPart struct {
	encoded chan struct{} // closed once the others are set
	lines   *bytes.Buffer
	err     error
}

var lineBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// read queues the parts in order.
func (o *ExportOptions) read(ctx context.Context, ledger Ledger, through uint64, parts chan<- *exportPart) error {
	var rows []proofs.Row
	flush := func() {
		part := &exportPart{encoded: make(chan struct{})}
		part.lines, _ = lineBuffers.Get().(*bytes.Buffer)
		go func(rows []proofs.Row) {
			defer close(part.encoded)
			part.lines.Reset()
			part.err = o.encode(part.lines, rows)
		}(rows)
		parts <- part
		rows = make([]proofs.Row, 0, batchSize)
	}
	defer flush()
	return ledger.Rows(ctx, o.After+1, through, func(row *proofs.Row) error {
		if o.Progress != nil && row.Seq%progressEvery == 0 {
			o.Progress(int(row.Seq), int(through))
		}
		rows = append(rows, *row)
		if len(rows) < batchSize {
			return nil
		}
		flush()
		return ctx.Err()
	})
}

func (o *ExportOptions) encode(lines *bytes.Buffer, rows []proofs.Row) error {
	encoder := jsontext.NewEncoder(lines, jsontext.AllowInvalidUTF8(true))
	var decoder proofs.Decoder
	for i := range rows {
		record, err := decoder.Decode(rows[i].Body)
		if err == nil && o.period().spans(record.At) {
			err = json.MarshalEncode(encoder, exported(&rows[i], record, o.Bodies))
		}
		if err != nil {
			return fmt.Errorf("cannot export record %d: %w; run `smctl verify`", rows[i].Seq, err)
		}
	}
	return nil
}

func exported(row *proofs.Row, record *proofs.Record, withBody bool) *exportedRecord {
	line := &exportedRecord{Format: exportFormat, Kind: record.Kind(), Record: record, Hash: hex.EncodeToString(row.Hash[:])}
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
