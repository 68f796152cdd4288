package upkeep

import "fmt"

// Health grades a finding.
type Health string

// The grades. Only Failed means that something does not work.
const (
	Healthy Health = "ok"
	Warning Health = "warning"
	Failed  Health = "failed"
)

// Finding is the result of one check. Unless it is healthy, its message names the fix.
type Finding struct {
	Area    string `json:"area"`
	Status  Health `json:"status"`
	Message string `json:"message"`
}

// Findings are in the order in which they should be fixed.
type Findings []Finding

// Add appends a finding.
func (f *Findings) Add(area string, status Health, format string, args ...any) {
	*f = append(*f, Finding{Area: area, Status: status, Message: fmt.Sprintf(format, args...)})
}

// Check appends a failure for an error, and a healthy finding for nil.
func (f *Findings) Check(area string, err error, format string, args ...any) {
	if err != nil {
		f.Add(area, Failed, "%v", err)
	} else {
		f.Add(area, Healthy, format, args...)
	}
}
