package dolt

import "testing"

func TestAPasswordNeedsTLSOffLoopback(t *testing.T) {
	for dsn, want := range map[string]bool{
		"root:x@tcp(dolt.test:3306)/?tls=true": true, "root:x@tcp(127.0.0.1:3306)/": true, "root:x@unix(/tmp/s)/": true,
		"root:x@tcp(dolt.test:3306)/": false, "root:x@tcp(dolt.test)/?tls=preferred": false,
	} {
		if _, err := parseDSN(dsn); (err == nil) != want {
			t.Errorf("%s: want %t, got %v", dsn, want, err)
		}
	}
}
