// Package notelemetry turns off the embedded Dolt driver's usage reports.
//
// The driver reads its switch while it initialises. This package imports only
// os, so Go initialises it first.
package notelemetry

import "os"

func init() {
	if err := os.Setenv("DOLT_METRICS_DISABLED", "1"); err != nil {
		panic(err)
	}
}
