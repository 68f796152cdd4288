package safeurl

import (
	"net/url"
	"testing"
)

func TestPrivate(t *testing.T) {
	for address, want := range map[string]bool{
		"https://example.com": true, "http://127.0.0.1:7420": true, "http://[::1]/": true,
		"http://example.com": false, "http://localhost": false, "http://127.0.0.1.example.com": false, "ftp://127.0.0.1": false, "": false,
	} {
		if parsed, err := url.Parse(address); err != nil || Private(parsed) != want {
			t.Errorf("%q: want %t (%v)", address, want, err)
		}
	}
}
